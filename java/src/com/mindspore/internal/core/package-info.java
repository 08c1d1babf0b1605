/**
 * What every class loader in a JVM shares: Python's thread, and the release of forgotten tensors.
 *
 * <p>Python cannot be stopped, so whatever it refers to stays for good. These classes therefore know only the JDK
 * and each other, and keep no strong reference to an application's objects. Under plain {@code java} the JNI library
 * defines them in the boot loader, and the rest of the jar reaches them by reflection, through
 * {@code com.mindspore.internal.Engine}.
 */
package com.mindspore.internal.core;
