/** Training. See {@link com.mindspore.train.Optimizer}. */
package com.mindspore.train;
