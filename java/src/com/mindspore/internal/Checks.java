package com.mindspore.internal;

import com.mindspore.TensorArgumentException;
import java.nio.file.FileSystems;
import java.nio.file.Path;

/** The checks of arguments that all the public packages share. */
public class Checks {
    protected Checks() {
    }

    /** Nulls stop here, since Python would read many of them as "use the default". */
    public static <T> T required(T value, String expected) {
        if (value == null) {
            throw new TensorArgumentException("expected " + expected + ", got null");
        }
        return value;
    }

    /** Returns a path as Python can open it. */
    public static String path(Path path) {
        if (required(path, "a path").getFileSystem() != FileSystems.getDefault()) {
            throw new TensorArgumentException("expected a path of the default file system, got " + path.toUri());
        }
        return path.toAbsolutePath().toString();
    }
}
