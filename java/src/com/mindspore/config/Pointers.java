package com.mindspore.config;

import java.util.concurrent.atomic.AtomicLong;

/** Numbers that stand where MindSpore Lite has addresses. Programs only compare them, most often with 0. */
final class Pointers {
    private static final AtomicLong LAST = new AtomicLong();

    private Pointers() {
    }

    static long next() {
        return LAST.incrementAndGet();
    }
}
