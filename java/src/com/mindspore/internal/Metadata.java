package com.mindspore.internal;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** What Java remembers of a tensor, so that asking for it need not cross into Python. */
public final class Metadata {
    /** The answers of a tensor that was freed or never made. */
    public static final Metadata DEAD = new Metadata(0, 0, -1, 0, new int[0], null, null);

    private static final int NO_FORMAT = -1;
    private static final int NCHW = 0;
    private static volatile String defaultDevice;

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

    /** Describes a tensor that Java has just created, and that nothing else can have changed. */
    static Metadata ofNew(long id, int dataType, long bytes, int[] shape, String name) {
        if (defaultDevice == null) {
            defaultDevice = Bridge.call("host.default_device");
        }
        int format = shape.length == 4 ? NCHW : NO_FORMAT;
        return new Metadata(epoch(id), dataType, format, bytes, shape, name, defaultDevice);
    }

    public int[] shape() {
        return shape.clone();
    }

    boolean isCurrent(long id) {
        return epoch(id) == epoch;
    }

    /** Python moves a counter, chosen by the low bits of the id, whenever a tensor changes or is freed. */
    private static long epoch(long id) {
        int offset = (int) (id * Long.BYTES) & (Epochs.TABLE.capacity() - 1);
        return (long) Epochs.WORD.getVolatile(Epochs.TABLE, offset);
    }

    /** Loaded on first use, when there is an engine to ask. */
    private static final class Epochs {
        static final VarHandle WORD = MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());
        static final ByteBuffer TABLE = Host.engine().epochs();
    }
}
