package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Refusals;
import com.mindspore.internal.Values;
import com.mindspore.internal.Wrappers;
import java.io.NotSerializableException;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReferenceArray;

/**
 * What programs for MindSpore Lite expect of a built model's inputs: a dynamic dimension reads -1 until the input is
 * resized, and {@code predict} reads an array from {@code setData} as it then stands.
 */
final class LiteInputs {
    private static final Refusals REFUSALS = new Refusals(MSTensor.class);
    /** Up to this length, comparing an array with a copy costs less than crossing into Python with it. */
    private static final int SMALL = 1 << 14;

    private final Handle model;
    /** The declared shapes of the dynamic inputs that were never resized. */
    private final AtomicReferenceArray<int[]> openShapes;
    private final AtomicReferenceArray<Kept> arrays;

    LiteInputs(Handle model) {
        this.model = model;
        List<int[]> declared = Bridge.call(Calls.MODEL_DECLARED_INPUTS, model);
        openShapes = new AtomicReferenceArray<>(declared.stream()
            .map(shape -> Arrays.stream(shape).anyMatch(length -> length < 0) ? shape : null).toArray(int[][]::new));
        arrays = new AtomicReferenceArray<>(declared.size());
    }

    /** Returns a tensor in place of a new handle on the input at this position. */
    MSTensor adopt(MSTensor handle, int position) {
        MSTensor input = new Input(handle.getMSTensorPtr(), this, position);
        Wrappers.handleOf(handle).release();
        return input;
    }

    void resized(int... positions) {
        for (int position : positions) {
            openShapes.set(position, null);
        }
    }

    /** Copies in the arrays again, except where the input has been written in some other way since. */
    void refresh() {
        boolean[] unwritten = null;
        for (int at = 0; at < arrays.length(); at++) {
            Kept kept = arrays.get(at);
            if (kept == null || Objects.deepEquals(kept.array, kept.asWritten)) {
                continue;
            }
            if (unwritten == null) {
                unwritten = Bridge.call(Calls.MODEL_UNWRITTEN_SINCE_ARRAY, model);
            }
            if (!unwritten[at]) {
                arrays.compareAndSet(at, kept, null);
                continue;
            }
            try (MSTensor input = Bridge.call(Calls.MODEL_TENSOR_AT, model, true, at)) {
                write(input, at, kept.array);
            }
        }
    }

    private void write(MSTensor input, int position, Object array) {
        int length = Array.getLength(array);
        Object copy = null;
        if (length <= SMALL) {
            copy = Array.newInstance(array.getClass().getComponentType(), length);
            System.arraycopy(array, 0, copy, 0, length);
        } else {
            Values.write(Wrappers.handleOf(input), array);
        }
        Bridge.call(Calls.MODEL_MARK_AS_ARRAY, input, copy);
        arrays.set(position, new Kept(array, copy));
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

        private final transient LiteInputs inputs;
        private final int position;

        Input(long pointer, LiteInputs inputs, int position) {
            super(pointer);
            this.inputs = inputs;
            this.position = position;
        }

        @Override
        public int[] getShape() {
            int[] actual = super.getShape();
            int[] open = inputs.openShapes.get(position);
            boolean isAsBuilt = open != null && Arrays.equals(actual, Arrays.stream(open).map(Math::abs).toArray());
            return isAsBuilt ? open.clone() : actual;
        }

        @Override
        public boolean setShape(int[] tensorShape) {
            boolean isSet = super.setShape(tensorShape);
            if (isSet) {
                inputs.resized(position);
            }
            return isSet;
        }

        @Override
        public void resize(int... shape) {
            super.resize(shape);
            inputs.resized(position);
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
                inputs.write(this, position, Arguments.required(array, "an array"));
                return true;
            });
        }

        private Object writeReplace() throws NotSerializableException {
            return new SerialTensor(Wrappers.handleOf(this));
        }
    }
}
