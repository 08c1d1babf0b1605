package com.mindspore.internal;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** What Java remembers of a tensor, so that asking for it need not cross into Python. */
public final class Metadata {
    /** The answers of a tensor that was freed or never made. */
    public static final Metadata DEAD = new Metadata(0, 0, -1, new int[0], null, null);

    static final String CPU = "cpu";

    private static final int NO_FORMAT = -1;
    private static final int NCHW = 0;
    private static volatile String gpu;

    public final int dataType;
    public final int format;
    public final long bytes;
    public final long elements;
    public final String name;
    public final String device;
    private final int[] shape;
    private final long epoch;

    Metadata(long epoch, int dataType, int format, int[] shape, String name, String device) {
        this.epoch = epoch;
        this.dataType = dataType;
        this.format = format;
        this.shape = shape;
        this.name = name;
        this.device = device;
        long product = dataType == 0 ? 0 : 1;
        for (int length : shape) {
            product *= length;
        }
        elements = product;
        bytes = product * Kind.widthOf(dataType);
    }

    /** Describes a tensor in the default layout. */
    Metadata(long epoch, int dataType, int[] shape, String name, String device) {
        this(epoch, dataType, shape.length == 4 ? NCHW : NO_FORMAT, shape, name, device);
    }

    /** Returns the name of the device {@code "gpu"}. */
    static String gpu() {
        if (gpu == null) {
            gpu = Bridge.call(Calls.HOST_DEVICE_NAME, "gpu");
        }
        return gpu;
    }

    /** Python moves a counter, chosen by the low bits of the id, whenever a tensor changes or is freed. */
    static long epoch(long id) {
        int offset = (int) (id * Long.BYTES) & (Epochs.TABLE.capacity() - 1);
        return (long) Epochs.WORD.getVolatile(Epochs.TABLE, offset);
    }

    public int[] shape() {
        return shape.clone();
    }

    /** Returns the same facts, as true now of the tensor with this id. */
    Metadata asOfNow(long id) {
        return new Metadata(epoch(id), dataType, format, shape, name, device);
    }

    boolean isCurrent(long id) {
        return epoch(id) == epoch;
    }

    /** Loaded on first use, when there is an engine to ask. */
    private static final class Epochs {
        static final VarHandle WORD = MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());
        static final ByteBuffer TABLE = Host.engine().epochs();
    }
}
