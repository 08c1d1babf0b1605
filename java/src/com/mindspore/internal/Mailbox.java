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
    private final ByteBuffer memory = ByteBuffer.allocateDirect(Protocol.MAILBOX_BYTES).order(ByteOrder.nativeOrder());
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
                header.put(Protocol.FREED, Handle.takeFreed());
                cross();
            }
            int subject = (int) header.get(Protocol.SUBJECT);
            isShort = subject != Protocol.RESULT;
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
        if (padded < Protocol.MAILBOX_BYTES - used) {
            used += (int) padded;
            return used - padded;
        }
        header.put(Protocol.SUBJECT, Protocol.BORROW).put(Protocol.LOCATION, kind.ordinal()).put(Protocol.COUNT, count);
        cross();
        return header.get(Protocol.LOCATION);
    }

    /** Copies elements to a reserved location. */
    void write(long location, Object elements) {
        if (location < Protocol.MAILBOX_BYTES) {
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
        if (location < Protocol.MAILBOX_BYTES) {
            Copies.copy(view(location, count * kind.width), elements);
        } else {
            NativeMemory.read(location, elements);
        }
        return elements;
    }

    private ByteBuffer view(long location, int length) {
        return location >= Protocol.MAILBOX_BYTES ? NativeMemory.at(location, length)
            : memory.duplicate().position((int) location).limit((int) location + length);
    }

    private void post(int subject, Object... values) {
        used = Long.BYTES * Protocol.BODY;
        LongBuffer words = encoder.encode(values);
        int count = words.remaining();
        boolean isShort = count <= Protocol.SHORT_END - Protocol.SHORT;
        long location = isShort ? Long.BYTES * Protocol.SHORT : reserve(Kind.LONG, count);
        if (isShort) {
            for (int i = 0; i < count; i++) {
                header.put(Protocol.SHORT + i, words.get(i));
            }
        } else {
            write(location, words);
        }
        header.put(Protocol.FORM, isShort ? encoder.form() : 0).put(Protocol.SUBJECT, subject)
            .put(Protocol.LOCATION, location).put(Protocol.COUNT, count);
    }

    private Object shortResult(int subject, Object destination) {
        long first = header.get(Protocol.LOCATION);
        int second = (int) header.get(Protocol.COUNT);
        if (subject <= Protocol.ELEMENTS) {
            return read(first, Kind.ofOrdinal(Protocol.ELEMENTS - subject), second, destination);
        }
        if (subject == Protocol.NOTHING || subject == Protocol.NUMBER) {
            return subject == Protocol.NUMBER ? first : null;
        }
        int[] shape = new int[(int) header.get(Protocol.COUNT + 1)];
        for (int axis = 0; axis < shape.length; axis++) {
            shape[axis] = (int) header.get(Protocol.COUNT + 2 + axis);
        }
        String device = subject == Protocol.NEW_ON_CPU ? Metadata.CPU : Metadata.gpu();
        return Wrappers.wrap(Handle.adoptNew(first, new Metadata(Metadata.epoch(first), second, shape, "", device)));
    }

    private Decoder receive() {
        int count = (int) header.get(Protocol.COUNT);
        return new Decoder(this, (long[]) read(header.get(Protocol.LOCATION), Kind.LONG, count, null));
    }

    private void crossInterruptibly(int function) {
        if (interrupts == null) {
            interrupts = new Interrupts();
        }
        Cancellation deadline = Cancellation.check();
        header.put(Protocol.SUBJECT, Protocol.INTERRUPTIBLE).put(Protocol.FUNCTION, function)
            .put(Protocol.TIME_LEFT, deadline == null ? 0 : deadline.left())
            .put(Protocol.TIME_ALLOWED, deadline == null ? 0 : deadline.allowed)
            .put(Protocol.TICKET, interrupts.watch());
        try {
            header.put(Protocol.FREED, Handle.takeFreed());
            cross();
        } finally {
            interrupts.stopWatching();
        }
    }

    private void cross() {
        answerInPython.run();
        if (header.get(Protocol.SUBJECT) != Protocol.ERROR) {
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
        if (header.get(Protocol.ON_LOAN) != 0) {
            header.put(Protocol.SUBJECT, Protocol.GIVE_BACK);
            answerInPython.run();
        }
    }

    /** Run by Python, on the calling thread, in the middle of a call. */
    private void answerCallback() {
        try {
            Callback callback = (Callback) named.get((int) header.get(Protocol.SUBJECT));
            List<Object> arguments = receive().rest();
            giveBack();
            post(Protocol.RESULT, new Object[] {callback.call(arguments)});
        } catch (Throwable e) {
            callbackFailure = e;
            header.put(Protocol.SUBJECT, Protocol.ERROR);
        }
        if (interrupts != null) {
            interrupts.resume();
        }
    }
}
