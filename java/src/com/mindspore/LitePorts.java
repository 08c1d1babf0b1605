package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Cancellation;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Mirror;
import com.mindspore.internal.Refusals;
import com.mindspore.internal.Values;
import com.mindspore.internal.Wrappers;
import java.io.NotSerializableException;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * The inputs and outputs of a model that was built as in MindSpore Lite. Its programs expect that a dynamic dimension
 * reads -1 until the input is resized, and that {@code predict} reads an array from {@code setData} as it then stands.
 * Small values cross with {@code predict}, by way of each port's {@link Mirror}.
 */
final class LitePorts {
    private static final Refusals REFUSALS = new Refusals(MSTensor.class);
    /** Up to this length, comparing an array with a copy costs less than crossing into Python with it. */
    private static final int SMALL = 1 << 14;

    private final Handle model;
    /** The declared shapes of the dynamic inputs that were never resized. */
    private final AtomicReferenceArray<int[]> openShapes;
    private final AtomicReferenceArray<Kept> arrays;
    private final Semaphore turn = new Semaphore(1);
    private final Mirror[] inputs;
    private final Mirror[] outputs;

    /** A model that may train changes its ports by itself, and so has no mirrors. */
    LitePorts(Handle model, boolean mayTrain) {
        this.model = model;
        List<int[]> declared = Bridge.call(Calls.MODEL_DECLARED_INPUTS, model);
        openShapes = new AtomicReferenceArray<>(declared.stream()
            .map(shape -> Arrays.stream(shape).anyMatch(length -> length < 0) ? shape : null).toArray(int[][]::new));
        arrays = new AtomicReferenceArray<>(declared.size());
        inputs = new Mirror[declared.size()];
        Arrays.setAll(inputs, at -> new Mirror(turn, array -> Bridge.call(Calls.MODEL_SET_INPUT, model, at, array)));
        outputs = new Mirror[mayTrain ? 0 : Bridge.<List<String>>call(Calls.MODEL_OUTPUT_NAMES, model).size()];
        Arrays.setAll(outputs, at -> Mirror.ofOutput());
        if (mayTrain) {
            forEachMirror(Mirror::end);
        }
    }

    /** Returns the tensor that a program gets for a new handle on the port at this position. */
    MSTensor adopt(MSTensor handle, boolean isInput, int position) {
        if (!isInput) {
            if (position < outputs.length) {
                outputs[position].attach(Wrappers.handleOf(handle));
            }
            return handle;
        }
        MSTensor input = new Input(handle.getMSTensorPtr(), this, position);
        Wrappers.handleOf(handle).release();
        inputs[position].attach(Wrappers.handleOf(input));
        return input;
    }

    void forEachMirror(Consumer<Mirror> action) {
        Stream.concat(Stream.of(inputs), Stream.of(outputs)).forEach(action);
    }

    void resized(int... positions) {
        for (int position : positions) {
            openShapes.set(position, null);
        }
    }

    /** Calls one of Python's functions that run the model. */
    void predict(String function) {
        refresh();
        Cancellation.acquire(turn);
        try {
            Object[] arguments = new Object[1 + inputs.length];
            arguments[0] = model;
            for (int at = 0; at < inputs.length; at++) {
                arguments[1 + at] = inputs[at].unsent();
            }
            for (Mirror output : outputs) {
                output.received(null);
            }
            Object found = Bridge.callInterruptibly(function, arguments);
            for (int at = 0; at < inputs.length; at++) {
                inputs[at].sent(arguments[1 + at]);
            }
            for (int at = 0; at < outputs.length; at++) {
                outputs[at].received(outputs.length == 1 ? found : ((List<?>) found).get(at));
            }
        } finally {
            turn.release();
        }
    }

    /** Copies in the arrays again, except where the input has been written in some other way since. */
    private void refresh() {
        boolean[] unwritten = null;
        for (int at = 0; at < arrays.length(); at++) {
            Kept kept = arrays.get(at);
            if (kept == null || Objects.deepEquals(kept.array, kept.asWritten)
                || kept.asWritten != null && writeMirror(at, kept.array, copyOf(kept.array))) {
                continue;
            }
            inputs[at].end();
            if (unwritten == null) {
                unwritten = Bridge.call(Calls.MODEL_UNWRITTEN_SINCE_ARRAY, model);
            }
            if (!unwritten[at]) {
                arrays.compareAndSet(at, kept, null);
                continue;
            }
            try (MSTensor input = Bridge.call(Calls.MODEL_TENSOR_AT, model, true, at)) {
                write(Wrappers.handleOf(input), at, kept.array);
            }
        }
    }

    private void write(Handle input, int position, Object array) {
        Object copy = Array.getLength(array) <= SMALL ? copyOf(array) : null;
        if (copy == null) {
            Values.write(input, array);
        } else if (Mirror.suits(input, copy) && writeMirror(position, array, copy)) {
            return;
        }
        Bridge.call(Calls.MODEL_MARK_AS_ARRAY, input, copy);
        arrays.set(position, new Kept(array, copy));
    }

    /** Returns false if Python must be given the bytes. */
    private boolean writeMirror(Handle input, int position, ByteBuffer given) {
        ByteBuffer bytes = (ByteBuffer) Values.elementsFor(input, given);
        if (bytes.remaining() > SMALL || !Mirror.suits(input, bytes)) {
            return false;
        }
        byte[] copy = new byte[bytes.remaining()];
        bytes.get(copy);
        return writeMirror(position, null, copy);
    }

    /** {@code array} is the one to read again, if any. */
    private boolean writeMirror(int position, Object array, Object copy) {
        boolean isWritten = inputs[position].write(copy);
        if (isWritten) {
            arrays.set(position, array == null ? null : new Kept(array, copy));
        }
        return isWritten;
    }

    private static Object copyOf(Object array) {
        int length = Array.getLength(array);
        Object copy = Array.newInstance(array.getClass().getComponentType(), length);
        System.arraycopy(array, 0, copy, 0, length);
        return copy;
    }

    /** A program's array and, if it is small, a copy of what the input got from it. */
    private static final class Kept {
        final Object array;
        final Object asWritten;

        Kept(Object array, Object asWritten) {
            this.array = array;
            this.asWritten = asWritten;
        }
    }

    private static final class Input extends MSTensor {
        private static final long serialVersionUID = 1L;

        private final transient LitePorts ports;
        private final int position;

        Input(long pointer, LitePorts ports, int position) {
            super(pointer);
            this.ports = ports;
            this.position = position;
        }

        @Override
        public int[] getShape() {
            int[] actual = super.getShape();
            int[] open = ports.openShapes.get(position);
            boolean isAsBuilt = open != null && Arrays.equals(actual, Arrays.stream(open).map(Math::abs).toArray());
            return isAsBuilt ? open.clone() : actual;
        }

        @Override
        public boolean setShape(int[] tensorShape) {
            boolean isSet = super.setShape(tensorShape);
            if (isSet) {
                ports.resized(position);
            }
            return isSet;
        }

        @Override
        public void resize(int... shape) {
            super.resize(shape);
            ports.resized(position);
        }

        @Override
        public boolean setData(ByteBuffer data) {
            return data != null && ports.writeMirror(Wrappers.handleOf(this), position, data) || super.setData(data);
        }

        @Override
        public boolean setData(byte[] data) {
            return keep(data);
        }

        @Override
        public boolean setData(float[] data) {
            return keep(data);
        }

        @Override
        public boolean setData(int[] data) {
            return keep(data);
        }

        @Override
        public boolean setData(long[] data) {
            return keep(data);
        }

        private boolean keep(Object array) {
            return REFUSALS.attempt("setData", false, () -> {
                ports.write(Wrappers.handleOf(this), position, Arguments.required(array, "an array"));
                return true;
            });
        }

        private Object writeReplace() throws NotSerializableException {
            return new SerialTensor(Wrappers.handleOf(this));
        }
    }
}
