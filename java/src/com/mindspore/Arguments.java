package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Checks;
import java.util.Arrays;
import java.util.List;

/** Readies arguments for Python. */
final class Arguments extends Checks {
    private Arguments() {
    }

    static MSTensor tensor(MSTensor tensor) {
        return required(tensor, "a tensor");
    }

    static List<MSTensor> tensors(List<MSTensor> tensors) {
        required(tensors, "a list of tensors").forEach(Arguments::tensor);
        return tensors;
    }

    static List<MSTensor> tensors(MSTensor[] tensors) {
        return tensors(Arrays.asList(required(tensors, "tensors")));
    }

    static Object shape(int[] shape) {
        return integers(shape, "a shape");
    }

    static Object integers(int[] integers, String expected) {
        return Bridge.tuple(required(integers, expected));
    }

    static Object rows(int[][] rows, String expected) {
        return Arrays.stream(required(rows, expected)).map(row -> integers(row, expected)).toArray();
    }

    static int code(ElementType type) {
        return required(type, "an element type").code();
    }

    static String name(Device device) {
        return required(device, "a device").toString();
    }
}
