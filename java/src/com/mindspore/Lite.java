package com.mindspore;

import com.mindspore.config.DataType;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Host;
import com.mindspore.internal.Kind;
import com.mindspore.internal.NestedArray;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.logging.Level;
import java.util.logging.Logger;

/** MindSpore Lite's way of refusing bad input: log the cause, and answer null, a dead tensor, false or nothing. */
final class Lite {
    private Lite() {
    }

    static MSTensor create(String name, int dataType, int[] shape, ByteBuffer buffer) {
        if (name == null || shape == null || buffer == null) {
            return refuse("createTensor", "expected a name, a shape and a buffer, got " + name + ", "
                + Arrays.toString(shape) + " and " + buffer, null);
        }
        if (dataType < DataType.kNumberTypeBool || dataType > DataType.kNumberTypeFloat64) {
            return refuse("createTensor", "expected a data type from " + DataType.kNumberTypeBool + " to "
                + DataType.kNumberTypeFloat64 + ", got " + dataType, null);
        }
        Host.start(); // A missing engine is no bad input, and is thrown.
        try {
            long size = buffer.remaining() == buffer.capacity() ? buffer.capacity()
                : Bridge.<Long>call("tensor.byte_size", dataType, Bridge.tuple(shape));
            return Bridge.create(name, dataType, shape, contents(buffer, size));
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
            return Bridge.call("tensor.from_elements", name, Bridge.tuple(array.shape()), array);
        } catch (MSTensorException e) {
            return refuse("createTensor", e.getMessage(), new MSTensor());
        }
    }

    /** Reads as the array type of {@code empty}, which is the answer on failure. */
    static <T> T read(String method, Handle handle, T empty) {
        return attempt(method, handle, empty, "tensor.read", handle, Kind.ofArrayType(empty.getClass()).ordinal());
    }

    static boolean change(String method, Handle handle, String function, Object value) {
        if (value == null) {
            return refuse(method, "expected a value, got null", false);
        }
        return attempt(method, handle, "refused", function, handle, value) == null;
    }

    static <T> T attempt(String method, Handle handle, T refusal, String function, Object... arguments) {
        if (handle == Handle.NONE) {
            return refuse(method, Handle.freed().getMessage(), refusal); // No need to start Python for this.
        }
        try {
            return Bridge.call(function, arguments);
        } catch (MSTensorException e) {
            return refuse(method, e.getMessage(), refusal);
        }
    }

    /** Returns a view of the whole buffer if that is {@code size} bytes, else of its remaining bytes. */
    static ByteBuffer contents(ByteBuffer buffer, long size) {
        return buffer != null && buffer.capacity() == size ? buffer.duplicate().clear() : buffer;
    }

    private static <T> T refuse(String method, String cause, T answer) {
        String source = MSTensor.class.getName();
        Logger.getLogger(source).logp(Level.SEVERE, source, method, cause);
        return answer;
    }
}
