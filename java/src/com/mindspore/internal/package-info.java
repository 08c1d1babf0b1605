/**
 * The bridge to the Python engine. Nothing here is API: it may change in any release.
 *
 * <p>The rest of the library uses {@link com.mindspore.internal.Bridge} and little else.
 */
package com.mindspore.internal;
