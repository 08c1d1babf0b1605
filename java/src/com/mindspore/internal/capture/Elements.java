package com.mindspore.internal.capture;

import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Objects;

/** Equal for arrays of primitives, or buffers, with the same elements. */
final class Elements {
    private final Object array;

    Elements(Object source) {
        array = source instanceof Buffer ? arrayOf((Buffer) source) : source;
    }

    /** Returns elements that no later write changes. */
    Elements copy() {
        int length = Array.getLength(array);
        Object copy = Array.newInstance(array.getClass().getComponentType(), length);
        System.arraycopy(array, 0, copy, 0, length);
        return new Elements(copy);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Elements && Objects.deepEquals(array, ((Elements) other).array);
    }

    @Override
    public int hashCode() {
        return Array.getLength(array);
    }

    private static Object arrayOf(Buffer buffer) {
        int length = buffer.remaining();
        if (buffer instanceof ByteBuffer) {
            return ByteBuffer.allocate(length).put(((ByteBuffer) buffer).duplicate()).array();
        } else if (buffer instanceof FloatBuffer) {
            return FloatBuffer.allocate(length).put(((FloatBuffer) buffer).duplicate()).array();
        } else if (buffer instanceof DoubleBuffer) {
            return DoubleBuffer.allocate(length).put(((DoubleBuffer) buffer).duplicate()).array();
        } else if (buffer instanceof IntBuffer) {
            return IntBuffer.allocate(length).put(((IntBuffer) buffer).duplicate()).array();
        } else if (buffer instanceof LongBuffer) {
            return LongBuffer.allocate(length).put(((LongBuffer) buffer).duplicate()).array();
        } else if (buffer instanceof ShortBuffer) {
            return ShortBuffer.allocate(length).put(((ShortBuffer) buffer).duplicate()).array();
        }
        return CharBuffer.allocate(length).put(((CharBuffer) buffer).duplicate()).array();
    }
}
