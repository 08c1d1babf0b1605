package com.mindspore.internal;

import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/**
 * Copies <em>elements</em>: a primitive array, or what remains of a buffer, whose position never moves. Bytes stand for
 * any kind, in native order. A typed buffer has its own order.
 */
public final class Copies {
    private Copies() {
    }

    public static int count(Object elements) {
        return elements instanceof Buffer ? ((Buffer) elements).remaining() : Array.getLength(elements);
    }

    /** Copies between elements of one size in bytes, of which at least one side is bytes if their kinds differ. */
    static void copy(Object from, Object to) {
        if (to instanceof boolean[]) {
            boolean[] flags = (boolean[]) to;
            ByteBuffer bytes = bytes(from);
            for (int i = 0, start = bytes.position(); i < flags.length; i++) {
                flags[i] = bytes.get(start + i) != 0;
            }
            return;
        }
        Kind kind = Kind.of(from);
        kind = kind == Kind.BYTE ? Kind.of(to) : kind;
        put(view(kind, from), view(kind, to));
    }

    /** Returns a buffer of that kind over the elements, whose position is free to move. Booleans are copied. */
    static Buffer view(Kind kind, Object elements) {
        if (kind.width == 1) {
            return bytes(elements);
        }
        if (elements instanceof ByteBuffer || elements instanceof byte[]) {
            ByteBuffer bytes = bytes(elements).order(ByteOrder.nativeOrder());
            return kind == Kind.FLOAT ? bytes.asFloatBuffer() : kind == Kind.INT ? bytes.asIntBuffer()
                : kind == Kind.LONG ? bytes.asLongBuffer() : kind == Kind.DOUBLE ? bytes.asDoubleBuffer()
                : bytes.asShortBuffer();
        }
        if (elements instanceof Buffer) {
            return ((Buffer) elements).duplicate();
        }
        return kind == Kind.FLOAT ? FloatBuffer.wrap((float[]) elements)
            : kind == Kind.INT ? IntBuffer.wrap((int[]) elements)
            : kind == Kind.LONG ? LongBuffer.wrap((long[]) elements)
            : kind == Kind.DOUBLE ? DoubleBuffer.wrap((double[]) elements) : ShortBuffer.wrap((short[]) elements);
    }

    /** Copies between two views of one kind, and moves both on. */
    static void put(Buffer from, Buffer to) {
        if (to instanceof FloatBuffer) {
            ((FloatBuffer) to).put((FloatBuffer) from);
        } else if (to instanceof ByteBuffer) {
            ((ByteBuffer) to).put((ByteBuffer) from);
        } else if (to instanceof IntBuffer) {
            ((IntBuffer) to).put((IntBuffer) from);
        } else if (to instanceof LongBuffer) {
            ((LongBuffer) to).put((LongBuffer) from);
        } else if (to instanceof DoubleBuffer) {
            ((DoubleBuffer) to).put((DoubleBuffer) from);
        } else {
            ((ShortBuffer) to).put((ShortBuffer) from);
        }
    }

    /** Returns the order of a typed buffer's elements. */
    static ByteOrder orderOf(Buffer typed) {
        return typed instanceof FloatBuffer ? ((FloatBuffer) typed).order()
            : typed instanceof IntBuffer ? ((IntBuffer) typed).order()
            : typed instanceof LongBuffer ? ((LongBuffer) typed).order()
            : typed instanceof DoubleBuffer ? ((DoubleBuffer) typed).order() : ((ShortBuffer) typed).order();
    }

    private static ByteBuffer bytes(Object elements) {
        if (elements instanceof ByteBuffer) {
            return ((ByteBuffer) elements).duplicate();
        }
        if (elements instanceof byte[]) {
            return ByteBuffer.wrap((byte[]) elements);
        }
        boolean[] flags = (boolean[]) elements;
        byte[] bytes = new byte[flags.length];
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = (byte) (flags[i] ? 1 : 0);
        }
        return ByteBuffer.wrap(bytes);
    }
}
