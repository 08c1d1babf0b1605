package com.mindspore.internal;

import java.nio.ByteBuffer;

/** The element types of the arrays that cross the bridge, in the order of {@code KINDS} in {@code _wire.py}. */
public enum Kind {
    BYTE(byte[].class, 1),
    SHORT(short[].class, 2),
    INT(int[].class, 4),
    LONG(long[].class, 8),
    FLOAT(float[].class, 4),
    DOUBLE(double[].class, 8),
    BOOLEAN(boolean[].class, 1);

    private static final Kind[] ALL = values();

    final int width;
    private final Class<?> arrayType;

    Kind(Class<?> arrayType, int width) {
        this.arrayType = arrayType;
        this.width = width;
    }

    /** Returns the kind of a primitive array type, or null for any other type. */
    public static Kind ofArrayType(Class<?> type) {
        for (Kind kind : ALL) {
            if (kind.arrayType == type) {
                return kind;
            }
        }
        return null;
    }

    static Kind ofOrdinal(long ordinal) {
        return ALL[(int) ordinal];
    }

    Class<?> elementType() {
        return arrayType.getComponentType();
    }

    /** Copies {@code count} elements from the position of a native-order buffer into an array. */
    void get(ByteBuffer memory, Object array, int offset, int count) {
        switch (this) {
            case BYTE:
                memory.get((byte[]) array, offset, count);
                break;
            case SHORT:
                memory.asShortBuffer().get((short[]) array, offset, count);
                break;
            case INT:
                memory.asIntBuffer().get((int[]) array, offset, count);
                break;
            case LONG:
                memory.asLongBuffer().get((long[]) array, offset, count);
                break;
            case FLOAT:
                memory.asFloatBuffer().get((float[]) array, offset, count);
                break;
            case DOUBLE:
                memory.asDoubleBuffer().get((double[]) array, offset, count);
                break;
            default:
                boolean[] flags = (boolean[]) array;
                for (int i = 0, start = memory.position(); i < count; i++) {
                    flags[offset + i] = memory.get(start + i) != 0;
                }
        }
    }

    /** Copies {@code count} elements of an array to the position of a native-order buffer. */
    void put(ByteBuffer memory, Object array, int offset, int count) {
        switch (this) {
            case BYTE:
                memory.put((byte[]) array, offset, count);
                break;
            case SHORT:
                memory.asShortBuffer().put((short[]) array, offset, count);
                break;
            case INT:
                memory.asIntBuffer().put((int[]) array, offset, count);
                break;
            case LONG:
                memory.asLongBuffer().put((long[]) array, offset, count);
                break;
            case FLOAT:
                memory.asFloatBuffer().put((float[]) array, offset, count);
                break;
            case DOUBLE:
                memory.asDoubleBuffer().put((double[]) array, offset, count);
                break;
            default:
                boolean[] flags = (boolean[]) array;
                for (int i = 0, start = memory.position(); i < count; i++) {
                    memory.put(start + i, (byte) (flags[offset + i] ? 1 : 0));
                }
        }
    }
}
