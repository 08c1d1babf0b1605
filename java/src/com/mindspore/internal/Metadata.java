package com.mindspore.internal;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** What Java remembers of a tensor, so that asking for it need not cross into Python. */
public final class Metadata {
    /** The answers of a tensor that was freed or never made. */
    public static final Metadata DEAD = new Metadata(0, 0, -1, 0, new int[0], null, null);

    public final int dataType;
    public final int format;
    public final long bytes;
    public final long elements;
    public final String name;
    public final String device;
    private final int[] shape;
    private final long epoch;

    Metadata(long epoch, int dataType, int format, long bytes, int[] shape, String name, String device) {
        this.epoch = epoch;
        this.dataType = dataType;
        this.format = format;
        this.bytes = bytes;
        this.shape = shape;
        this.name = name;
        this.device = device;
        long product = bytes == 0 ? 0 : 1;
        for (int length : shape) {
            product *= length;
        }
        this.elements = product;
    }

    public int[] shape() {
        return shape.clone();
    }

    /** Python moves a counter, chosen by the low bits of the id, whenever a tensor changes or is freed. */
    boolean isCurrent(long id) {
        int offset = (int) (id * Long.BYTES) & (Epochs.TABLE.capacity() - 1);
        return (long) Epochs.WORD.getVolatile(Epochs.TABLE, offset) == epoch;
    }

    /** Loaded on first use, when there is an engine to ask. */
    private static final class Epochs {
        static final VarHandle WORD = MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());
        static final ByteBuffer TABLE = Host.engine().epochs();
    }
}
