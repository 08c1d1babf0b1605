package com.mindspore.internal;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Reaches memory that Python has lent, by its address. Making a direct buffer for every loan would cost more than
 * the call, so there is one for each gibibyte of address space, long enough for any piece that starts in it.
 */
public final class NativeMemory {
    /** The most that {@link #at} can reach. */
    static final int GIBIBYTE = 1 << 30;

    private static final Map<Long, ByteBuffer> WINDOWS = new ConcurrentHashMap<>();

    private NativeMemory() {
    }

    /** Copies elements to an address. */
    public static void write(long address, Object elements) {
        copy(address, elements, true);
    }

    /** Fills elements from an address. */
    static void read(long address, Object elements) {
        if (elements instanceof boolean[]) {
            byte[] bytes = new byte[Copies.count(elements)];
            copy(address, bytes, false);
            Copies.copy(bytes, elements);
        } else {
            copy(address, elements, false);
        }
    }

    /** Returns a buffer positioned at the address. It is valid only while the loan lasts. */
    static ByteBuffer at(long address, int length) {
        long start = Math.max(address & -GIBIBYTE, Long.BYTES); // JNI does not accept a null address.
        ByteBuffer window = WINDOWS.get(start);
        if (window == null) {
            window = Host.engine().window(start, Integer.MAX_VALUE);
            WINDOWS.put(start, window);
        }
        int offset = (int) (address - start);
        return window.duplicate().position(offset).limit(offset + length);
    }

    private static void copy(long address, Object elements, boolean toMemory) {
        Kind kind = Kind.of(elements);
        Buffer java = Copies.view(kind, elements);
        for (int end = java.limit(); java.position() < end; address += GIBIBYTE) {
            int count = Math.min(end - java.position(), GIBIBYTE / kind.width);
            java.limit(java.position() + count);
            Buffer memory = Copies.view(kind, at(address, count * kind.width));
            Copies.put(toMemory ? java : memory, toMemory ? memory : java);
        }
    }
}
