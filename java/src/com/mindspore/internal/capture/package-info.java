/** Finds the fields that a compiled lambda reads, so that a change in one is noticed. Not part of the API. */
package com.mindspore.internal.capture;
