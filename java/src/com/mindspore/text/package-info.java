/** From text to a model's inputs, and from its ids to text. See {@link com.mindspore.text.Tokenizer}. */
package com.mindspore.text;
