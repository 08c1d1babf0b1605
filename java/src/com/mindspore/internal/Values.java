package com.mindspore.internal;

import com.mindspore.TensorArgumentException;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.logging.Logger;

/** Moves a tensor's value in and out, as the elements that {@link Copies} describes. Refusals are thrown. */
public final class Values {
    private static final AtomicBoolean WARNED_OF_ORDER = new AtomicBoolean();

    private Values() {
    }

    /** Returns a new {@code MSTensor} on the default device, from elements or a {@link NestedArray}. */
    public static <T> T create(String name, int dataType, int[] shape, Object source) {
        Object elements = source instanceof Buffer ? contents((Buffer) source, dataType, bytesOf(dataType, shape))
            : source;
        Handle local = Handle.local(name, dataType, shape, elements);
        return local != null ? Wrappers.wrap(local)
            : Bridge.call(Calls.TENSOR_CREATE, name, dataType, Bridge.tuple(shape), elements);
    }

    /** Returns the value in a new array. As Lite's getters do, it serves a thread that is interrupted already. */
    public static Object read(Handle tensor, Kind kind) {
        Object array = readInJava(tensor, kind);
        if (array != null) {
            return array;
        }
        boolean canStop = mayWait(tensor) && !Thread.currentThread().isInterrupted();
        return Bridge.invoke(Calls.TENSOR_READ, null, new Object[] {tensor, kind.ordinal()}, canStop);
    }

    /** Returns the one element, as a function gives it. An interrupt or a deadline ends a wait for a GPU. */
    public static <T> T item(String function, Handle tensor) {
        return mayWait(tensor) ? Bridge.callInterruptibly(function, tensor) : Bridge.call(function, tensor);
    }

    /** Returns whether reading a tensor may have to wait for a GPU. */
    public static boolean mayWait(Handle tensor) {
        return !Metadata.CPU.equals(open(tensor).metadata().device);
    }

    /** Returns the elements converted to a kind, or the raw bytes. An interrupt or a deadline ends a wait for a GPU. */
    public static Object convert(Handle tensor, Kind kind) {
        Object array = readInJava(tensor, kind);
        if (array != null) {
            return array;
        }
        Metadata metadata = open(tensor).metadata();
        boolean isStored = kind == Kind.BYTE || kind == Kind.ofDataType(metadata.dataType);
        String function = isStored ? Calls.TENSOR_READ : Calls.ASKING_WIDENED;
        int type = isStored ? kind.ordinal() : kind.dataType;
        return Bridge.invoke(function, null, new Object[] {tensor, type}, mayWait(tensor));
    }

    public static void readInto(Handle tensor, Object destination) {
        if (destination instanceof Buffer && ((Buffer) destination).isReadOnly()) {
            throw new TensorArgumentException("expected a writable buffer, got " + destination);
        }
        if (destination instanceof ByteBuffer) {
            checkOrder((Buffer) destination, tensor.metadata().dataType);
        }
        Object elements = elementsFor(tensor, destination);
        if (tensor.local != null ? !tensor.local.readInto(elements)
            : tensor.mirror == null || !tensor.mirror.readInto(tensor, elements)) {
            Object[] arguments = {open(tensor), kindOf(elements).ordinal()};
            Bridge.invoke(Calls.TENSOR_READ, elements, arguments, mayWait(tensor));
        }
    }

    public static void write(Handle tensor, Object source) {
        Object elements = elementsFor(tensor, source);
        if (tensor.local == null || !tensor.local.write(elements)) {
            writeInPython(open(tensor), elements);
        }
    }

    /** Returns a new {@code MSTensor} on a direct buffer's memory. */
    public static <T> T wrap(Buffer buffer, int[] shape, int dataType) {
        Kind kind = kindOf(buffer);
        checkOrder(buffer, dataType);
        if (kind != Kind.BYTE && kind != Kind.ofDataType(dataType)) {
            throw new TensorArgumentException("expected the data type " + kind.dataType + " for a buffer of "
                + kind.elementType + "s, got " + dataType + ": wrap a ByteBuffer for any type");
        }
        if (kind != Kind.BYTE && Copies.orderOf(buffer) != ByteOrder.nativeOrder()) {
            throw new TensorArgumentException("expected elements in the order " + ByteOrder.nativeOrder() + ", got "
                + Copies.orderOf(buffer) + ": copy them with createTensor");
        }
        Handle shared = Handle.ofJavaObject(contents(buffer, dataType, bytesOf(dataType, shape)).slice());
        try {
            return Bridge.call(Calls.BUFFERS_WRAP, shared, Bridge.tuple(shape), dataType);
        } finally {
            shared.release();
        }
    }

    /** Returns a buffer over the tensor's memory, which stays until the buffer and all made from it are collected. */
    public static ByteBuffer lend(Handle tensor) {
        List<Object> loan = Bridge.call(Calls.BUFFERS_LEND, open(tensor));
        Handle pin = (Handle) loan.get(0);
        int bytes = ((Long) loan.get(2)).intValue();
        ByteBuffer root = bytes == 0 ? ByteBuffer.allocateDirect(0) : Host.engine().window((Long) loan.get(1), bytes);
        pin.end();
        Host.engine().watch(root, pin.id(), (Long) loan.get(4));
        return ((Boolean) loan.get(3) ? root : root.asReadOnlyBuffer()).order(ByteOrder.nativeOrder());
    }

    /** Refuses raw bytes whose own {@code getFloat} and {@code putInt} would disagree with the tensor's elements. */
    public static void checkOrder(Buffer buffer, int dataType) {
        if (buffer instanceof ByteBuffer && ((ByteBuffer) buffer).order() != ByteOrder.nativeOrder()
            && Kind.widthOf(dataType) > 1) {
            throw new TensorArgumentException("expected a ByteBuffer in the order " + ByteOrder.nativeOrder() + ", got "
                + ((ByteBuffer) buffer).order() + ": call order(ByteOrder.nativeOrder()) before filling or reading it");
        }
    }

    /** Returns a view of the whole buffer if it has that many elements, else of those that remain. */
    public static Buffer contents(Buffer buffer, long count) {
        Buffer view = buffer.duplicate(); // Its length must not change between checking and copying.
        return view.capacity() == count ? view.clear() : view;
    }

    private static Buffer contents(Buffer buffer, int dataType, long bytes) {
        if (buffer instanceof ByteBuffer && ((ByteBuffer) buffer).order() != ByteOrder.nativeOrder()) {
            warnOfOrder(dataType);
        }
        return contents(buffer, bytes / kindOf(buffer).width);
    }

    private static void warnOfOrder(int dataType) {
        if (Kind.widthOf(dataType) > 1 && !WARNED_OF_ORDER.get() && !WARNED_OF_ORDER.getAndSet(true)) {
            Logger.getLogger("com.mindspore.MSTensor").warning("A tensor's bytes are " + ByteOrder.nativeOrder()
                + ", but a ByteBuffer is marked with the other order, so its getFloat, putInt and the like will not "
                + "match. Call order(ByteOrder.nativeOrder()) on it, or pass a typed buffer such as asFloatBuffer(). "
                + "This is said once.");
        }
    }

    /** Returns null if Python must answer. */
    private static Object readInJava(Handle tensor, Kind kind) {
        return tensor.local != null ? tensor.local.read(kind)
            : tensor.mirror != null ? tensor.mirror.read(tensor, kind) : null;
    }

    /** Returns the part of a buffer that stands for a tensor's value, or else what was given. */
    public static Object elementsFor(Handle tensor, Object given) {
        if (given instanceof Buffer) {
            Metadata metadata = tensor.metadata();
            boolean isRaw = given instanceof ByteBuffer;
            return isRaw ? contents((Buffer) given, metadata.dataType, metadata.bytes)
                : contents((Buffer) given, metadata.elements);
        }
        return given;
    }

    private static void writeInPython(Handle tensor, Object elements) {
        Kind kind = kindOf(elements);
        int count = Copies.count(elements);
        if ((long) count * kind.width < Protocol.MAILBOX_BYTES - Long.BYTES * Protocol.BODY) {
            Bridge.call(Calls.TENSOR_WRITE, tensor, elements);
            return;
        }
        Callback copy = address -> {
            NativeMemory.write((Long) address.get(0), elements);
            return null;
        };
        Bridge.call(Calls.TENSOR_FILL, tensor, kind.ordinal(), count, copy);
    }

    private static long bytesOf(int dataType, int[] shape) {
        long bytes = Kind.widthOf(dataType);
        for (int length : shape) {
            bytes *= length;
        }
        return bytes;
    }

    private static Kind kindOf(Object elements) {
        Kind kind = Kind.of(elements);
        if (kind == null) {
            throw new TensorArgumentException("expected an array or a buffer of numbers, got "
                + (elements == null ? null : elements.getClass().getTypeName()));
        }
        return kind;
    }

    /** There is no need to start Python for a dead tensor. */
    private static Handle open(Handle tensor) {
        if (!tensor.isOpen()) {
            throw Handle.freed();
        }
        return tensor;
    }
}
