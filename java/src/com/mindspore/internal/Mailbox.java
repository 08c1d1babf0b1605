package com.mindspore.internal;

import com.mindspore.TensorArgumentException;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.CharBuffer;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * A block of memory through which one call at a time crosses to Python and back. The JPype call itself carries
 * nothing, because each JPype argument costs as much as the call. {@code mstensor/java/_protocol.py} gives the layout.
 */
final class Mailbox {
    private final ByteBuffer memory = ByteBuffer.allocateDirect(Wire.MAILBOX_BYTES).order(ByteOrder.nativeOrder());
    private final LongBuffer header = memory.asLongBuffer();
    private final Runnable answerInPython = Host.engine().connect(memory, this::answerCallback);
    /** The callbacks and handles that this call has named, which must stay reachable until it ends. */
    private final List<Object> named = new ArrayList<>();
    private final Encoder encoder = new Encoder(this, named);
    private Interrupts interrupts;
    private int used;
    private Throwable callbackFailure;

    /** Calls a Python function by number. An array result goes into {@code destination} unless that is null. */
    Object call(int function, Object destination, Object[] arguments, boolean interruptibly) {
        boolean isShort = false;
        try {
            post(function, arguments);
            if (interruptibly) {
                crossInterruptibly(function);
            } else {
                header.put(Wire.FREED, Handle.takeFreed());
                cross();
            }
            int subject = (int) header.get(Wire.SUBJECT);
            isShort = subject != Wire.RESULT;
            return isShort ? shortResult(subject, destination) : receive().next(destination);
        } finally {
            // A short result is never a view of an argument, nor another wrapper of it.
            for (int i = isShort ? 0 : named.size(); i-- > 0;) {
                if (named.get(i) instanceof Handle) {
                    ((Handle) named.get(i)).mayBeShared();
                }
            }
            named.clear();
            callbackFailure = null;
            giveBack();
        }
    }

    /** Finds room for elements on their way to Python: here if they fit, else in an array that Python makes. */
    long reserve(Kind kind, long count) {
        long padded = (count * kind.width + 7) & -8;
        if (padded < Wire.MAILBOX_BYTES - used) {
            used += (int) padded;
            return used - padded;
        }
        header.put(Wire.SUBJECT, Wire.BORROW).put(Wire.LOCATION, kind.ordinal()).put(Wire.COUNT, count);
        cross();
        return header.get(Wire.LOCATION);
    }

    /** Copies elements to a reserved location. */
    void write(long location, Object elements) {
        if (location < Wire.MAILBOX_BYTES) {
            Copies.copy(elements, memory.duplicate().position((int) location));
        } else {
            NativeMemory.write(location, elements);
        }
    }

    /** Returns the UTF-16 units at a location. */
    CharBuffer text(long location, int count) {
        if (count > NativeMemory.GIBIBYTE / 2) {
            throw new TensorArgumentException("expected at most " + NativeMemory.GIBIBYTE / 2 + " characters, got "
                + count);
        }
        return view(location, 2 * count).order(ByteOrder.LITTLE_ENDIAN).asCharBuffer();
    }

    /** Reads an array into a destination of its length, or into a new array if that is null. */
    Object read(long location, Kind kind, int count, Object destination) {
        if (destination != null && Copies.count(destination) != count) {
            throw new TensorArgumentException("expected a destination of " + count
                + (kind == Kind.BYTE ? " bytes" : " elements") + ", got one of " + Copies.count(destination));
        }
        Object elements = destination == null ? Array.newInstance(kind.elementType, count) : destination;
        if (location < Wire.MAILBOX_BYTES) {
            Copies.copy(view(location, count * kind.width), elements);
        } else {
            NativeMemory.read(location, elements);
        }
        return elements;
    }

    private ByteBuffer view(long location, int length) {
        return location >= Wire.MAILBOX_BYTES ? NativeMemory.at(location, length)
            : memory.duplicate().position((int) location).limit((int) location + length);
    }

    private void post(int subject, Object... values) {
        used = Long.BYTES * Wire.BODY;
        LongBuffer words = encoder.encode(values);
        int count = words.remaining();
        boolean isShort = count <= Wire.SHORT_END - Wire.SHORT;
        long location = isShort ? Long.BYTES * Wire.SHORT : reserve(Kind.LONG, count);
        if (isShort) {
            for (int i = 0; i < count; i++) {
                header.put(Wire.SHORT + i, words.get(i));
            }
        } else {
            write(location, words);
        }
        header.put(Wire.FORM, isShort ? encoder.form() : 0).put(Wire.SUBJECT, subject).put(Wire.LOCATION, location)
            .put(Wire.COUNT, count);
    }

    private Object shortResult(int subject, Object destination) {
        long first = header.get(Wire.LOCATION);
        int second = (int) header.get(Wire.COUNT);
        if (subject <= Wire.ELEMENTS) {
            return read(first, Kind.ofOrdinal(Wire.ELEMENTS - subject), second, destination);
        }
        if (subject == Wire.NOTHING || subject == Wire.NUMBER) {
            return subject == Wire.NUMBER ? first : null;
        }
        int[] shape = new int[(int) header.get(Wire.COUNT + 1)];
        for (int axis = 0; axis < shape.length; axis++) {
            shape[axis] = (int) header.get(Wire.COUNT + 2 + axis);
        }
        String device = subject == Wire.NEW_ON_CPU ? Metadata.CPU : Metadata.gpu();
        return Wrappers.wrap(Handle.adoptNew(first, new Metadata(Metadata.epoch(first), second, shape, "", device)));
    }

    private Decoder receive() {
        int count = (int) header.get(Wire.COUNT);
        return new Decoder(this, (long[]) read(header.get(Wire.LOCATION), Kind.LONG, count, null));
    }

    private void crossInterruptibly(int function) {
        if (interrupts == null) {
            interrupts = new Interrupts();
        }
        header.put(Wire.SUBJECT, Wire.INTERRUPTIBLE).put(Wire.FUNCTION, function)
            .put(Wire.TIME_LEFT, Cancellation.check()).put(Wire.TICKET, interrupts.watch());
        try {
            header.put(Wire.FREED, Handle.takeFreed());
            cross();
        } finally {
            interrupts.stopWatching();
        }
    }

    private void cross() {
        answerInPython.run();
        if (header.get(Wire.SUBJECT) != Wire.ERROR) {
            return;
        }
        if (callbackFailure != null) {
            rethrow(callbackFailure);
        }
        throw Failures.of(receive().rest());
    }

    /** A lambda in Kotlin or Scala may throw a checked exception that it does not declare. */
    @SuppressWarnings("unchecked")
    private static <E extends Throwable> void rethrow(Throwable failure) throws E {
        throw (E) failure;
    }

    private void giveBack() {
        if (header.get(Wire.ON_LOAN) != 0) {
            header.put(Wire.SUBJECT, Wire.GIVE_BACK);
            answerInPython.run();
        }
    }

    /** Run by Python, on the calling thread, in the middle of a call. */
    private void answerCallback() {
        try {
            Callback callback = (Callback) named.get((int) header.get(Wire.SUBJECT));
            List<Object> arguments = receive().rest();
            giveBack();
            post(Wire.RESULT, new Object[] {callback.call(arguments)});
        } catch (Throwable e) {
            callbackFailure = e;
            header.put(Wire.SUBJECT, Wire.ERROR);
        }
        if (interrupts != null) {
            interrupts.resume();
        }
    }
}
