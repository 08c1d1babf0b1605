/**
 * Tensors that a Python engine in the same process owns, on the CPU or any GPU.
 *
 * <p>Start with {@link com.mindspore.MSTensor}, a drop-in for MindSpore Lite's class of that name.
 */
package com.mindspore;
