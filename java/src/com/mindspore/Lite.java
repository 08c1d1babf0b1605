package com.mindspore;

import com.mindspore.config.DataType;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Host;
import com.mindspore.internal.Kind;
import com.mindspore.internal.NestedArray;
import com.mindspore.internal.Refusals;
import com.mindspore.internal.Values;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** MindSpore Lite's way of refusing bad input: log the cause, and answer null, a dead tensor, false or nothing. */
final class Lite {
    private static final Refusals REFUSALS = new Refusals(MSTensor.class);

    private Lite() {
    }

    static MSTensor create(String name, int dataType, int[] shape, Buffer buffer) {
        if (name == null || shape == null || buffer == null) {
            return refuse("createTensor", "expected a name, a shape and a buffer, got " + name + ", "
                + Arrays.toString(shape) + " and " + buffer, null);
        }
        if (Kind.widthOf(dataType) == 0) {
            return refuse("createTensor", "expected a data type from " + DataType.kNumberTypeBool + " to "
                + DataType.kNumberTypeFloat64 + ", got " + dataType, null);
        }
        Host.start(); // A missing engine is no bad input, and is thrown.
        try {
            return Values.create(name, dataType, shape, buffer);
        } catch (MSTensorException e) {
            return refuse("createTensor", e.getMessage(), new MSTensor());
        }
    }

    static MSTensor create(String name, Object value) {
        if (name == null || !NestedArray.accepts(value)) {
            return refuse("createTensor", "expected a name and a number, a boolean or an array of them, got " + name
                + " and " + (value == null ? null : value.getClass().getTypeName()), null);
        }
        Host.start();
        try {
            NestedArray array = new NestedArray(value);
            if (array.isEmpty()) {
                return refuse("createTensor", "expected at least one element, got shape "
                    + Arrays.toString(array.shape()), null);
            }
            return Values.create(name, array.kind.dataType, array.shape(), array);
        } catch (MSTensorException e) {
            return refuse("createTensor", e.getMessage(), new MSTensor());
        }
    }

    /** Returns null for a refusal. */
    static Object read(String method, Handle handle, Kind kind) {
        try {
            return Values.read(handle, kind);
        } catch (MSTensorException e) {
            return refuse(method, e.getMessage(), null);
        }
    }

    static boolean write(Handle handle, Object data) {
        try {
            Values.write(handle, data);
            return true;
        } catch (MSTensorException e) {
            return refuse("setData", e.getMessage(), false);
        }
    }

    static boolean setShape(Handle handle, int[] shape) {
        if (!handle.isOpen()) {
            return refuse("setShape", Handle.freed().getMessage(), false); // No need to start Python for this.
        }
        return REFUSALS.attempt("setShape", false,
            () -> Bridge.call(Calls.TENSOR_SET_SHAPE, handle, Arguments.shape(shape)) == null);
    }

    /** Returns a view of the whole buffer if that is {@code size} bytes, else of its remaining bytes. */
    static ByteBuffer contents(ByteBuffer buffer, long size) {
        return buffer == null ? null : (ByteBuffer) Values.contents(buffer, size);
    }

    private static <T> T refuse(String method, String cause, T answer) {
        REFUSALS.refuse(method, cause);
        return answer;
    }
}
