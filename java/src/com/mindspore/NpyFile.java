package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import java.nio.file.Path;

/**
 * Several tensors in one file, one after another, as repeated {@code numpy.save} calls write them. An old file is
 * replaced once the first tensor is written. One that is never closed loses nothing, and closes when it is collected.
 */
public final class NpyFile implements AutoCloseable {
    private final Handle file;

    /**
     * Opens a file with the mode {@code "rb"} to load, or {@code "wb"} to save, which makes missing folders.
     *
     * @param path the file
     * @param mode {@code "rb"} or {@code "wb"}
     * @throws MSTensorException if the file cannot be read or written in its mode
     */
    public NpyFile(Path path, String mode) {
        file = Bridge.call(Calls.MAKING_OPEN_FILE, Arguments.path(path),
            Arguments.required(mode, "the mode 'rb' or 'wb'"));
    }

    /**
     * Writes the next tensor. On an error the file stays as it was.
     *
     * @param tensor the tensor to write
     * @throws MSTensorException if the file cannot be read or written in its mode
     */
    public void save(MSTensor tensor) {
        Bridge.call(Calls.MAKING_SAVE_NEXT, file, Arguments.tensor(tensor));
    }

    /**
     * Reads the next tensor, onto the default device. After the last one it throws.
     *
     * @return a new tensor
     * @throws MSTensorException if the file cannot be read or written in its mode
     */
    public MSTensor load() {
        return Bridge.call(Calls.MAKING_LOAD_NEXT, file);
    }

    /** Releases the file. Closing again does nothing. */
    @Override
    public void close() {
        Bridge.call(Calls.MAKING_CLOSE_FILE, file);
    }
}
