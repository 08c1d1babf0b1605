package com.mindspore.internal;

import java.nio.ByteBuffer;

/** All that Java sees of Python. It is implemented by a JPype proxy, in {@code mstensor/java/_engine.py}. */
public interface Engine {
    /**
     * Connects a mailbox. Running the result makes Python answer the message in {@code memory}; Python runs
     * {@code answerInJava} to have a message of its own answered.
     */
    Runnable connect(ByteBuffer memory, Runnable answerInJava);

    /** Returns a buffer over native memory. The buffer owns nothing and keeps nothing alive. */
    ByteBuffer window(long address, int length);

    /** Returns the table of counters through which Python announces that a tensor has changed. */
    ByteBuffer epochs();
}
