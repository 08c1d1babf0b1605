package com.mindspore;

import com.mindspore.internal.Bridge;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/** Readies arguments for Python. Nulls stop here, since Python would read many of them as "use the default". */
final class Arguments {
    private Arguments() {
    }

    static <T> T required(T value, String expected) {
        if (value == null) {
            throw new TensorArgumentException("expected " + expected + ", got null");
        }
        return value;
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

    static String path(Path path) {
        if (required(path, "a path").getFileSystem() != FileSystems.getDefault()) {
            throw new TensorArgumentException("expected a path of the default file system, got " + path.toUri());
        }
        return path.toAbsolutePath().toString();
    }
}
