package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Opens a model in any file system. Python reads the default one itself, and gets the bytes from any other. */
final class ModelFiles {
    private ModelFiles() {
    }

    static Handle load(Path path, Map<String, Object> options) {
        Map<String, byte[]> siblings = new HashMap<>();
        if (Arguments.required(path, "a path").getFileSystem() == FileSystems.getDefault()) {
            return Bridge.callInterruptibly(Calls.MODEL_LOAD, path.toString(), siblings, options);
        }
        byte[] model = read(path, "a model");
        for (String name : Bridge.<List<String>>call(Calls.MODEL_WEIGHT_FILES, (Object) model)) {
            siblings.put(name, read(path.resolveSibling(name), "the model's weights"));
        }
        return Bridge.callInterruptibly(Calls.MODEL_LOAD, model, siblings, options);
    }

    private static byte[] read(Path path, String expected) {
        try {
            return Files.readAllBytes(path);
        } catch (IOException e) {
            throw new ModelFileException("expected " + expected + " in " + path.toUri() + ", got: " + e, e);
        }
    }
}
