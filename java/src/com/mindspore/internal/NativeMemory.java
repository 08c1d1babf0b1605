package com.mindspore.internal;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Reaches memory that Python has lent, by its address. Making a direct buffer for every loan would cost more than
 * the call, so there is one for each gibibyte of address space, long enough for any piece that starts in it.
 */
final class NativeMemory {
    private static final int GIBIBYTE = 1 << 30;
    private static final Map<Long, ByteBuffer> WINDOWS = new ConcurrentHashMap<>();

    private NativeMemory() {
    }

    /** Returns a native-order buffer positioned at the address. It is valid only while the loan lasts. */
    static ByteBuffer at(long address, int length) {
        long start = Math.max(address & -GIBIBYTE, Long.BYTES); // JNI does not accept a null address.
        ByteBuffer window = WINDOWS.get(start);
        if (window == null) {
            window = Host.engine().window(start, Integer.MAX_VALUE);
            WINDOWS.put(start, window);
        }
        int offset = (int) (address - start);
        return window.duplicate().order(ByteOrder.nativeOrder()).position(offset).limit(offset + length);
    }
}
