/** From a picture to a detector's input, and from its output to boxes. See {@link com.mindspore.vision.Vision}. */
package com.mindspore.vision;
