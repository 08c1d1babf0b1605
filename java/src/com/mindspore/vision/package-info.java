/** From a picture to a model's input, and from its output to objects. See {@link com.mindspore.vision.Vision}. */
package com.mindspore.vision;
