package com.mindspore.internal;

/** The first word of each value in a message. {@code mstensor/java/_wire.py} says what follows it. */
final class Tag {
    static final int NULL = 0;
    static final int BOOLEAN = 1;
    static final int INTEGER = 2;
    static final int REAL = 3;
    static final int TEXT = 4;
    static final int ARRAY = 5;
    static final int LIST = 6;
    static final int MAP = 7;
    static final int HELD = 8;
    static final int TENSOR = 9;
    static final int METADATA = 10;
    static final int CALLBACK = 11;
    static final int INTEGERS = 12;

    private Tag() {
    }
}
