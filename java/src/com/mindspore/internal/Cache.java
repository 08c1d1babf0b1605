package com.mindspore.internal;

import java.io.IOException;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.List;

/** Chooses where a bundled Python is unpacked. */
final class Cache {
    private static final String PROPERTY = "mstensor.cache";

    private Cache() {
    }

    /** Returns a folder of that name with all the source's files, in the first cache that can safely hold it. */
    static Path choose(String name, Unpacker.Source source) throws IOException {
        StringBuilder refusals = new StringBuilder();
        for (String cache : candidates()) {
            try {
                return new Unpacker(source, PrivateFolder.open(Path.of(cache).resolve(name))).complete();
            } catch (IOException | InvalidPathException e) {
                // Several of the JDK's exceptions have only a path for a message.
                String cause = e.getClass() == IOException.class ? e.getMessage() : e.toString();
                refusals.append("\n  ").append(cache).append(": ").append(cause);
            }
        }
        throw new IOException("it could not be unpacked. Tried:" + refusals + "\nName a folder of this user's, with "
            + "room and an ASCII path, with -D" + PROPERTY + ".");
    }

    /** A folder that the user names is the only one tried. Services often have no home, and get the last. */
    private static List<String> candidates() {
        String named = System.getProperty(PROPERTY, "");
        if (!named.isEmpty()) {
            return List.of(named);
        }
        String home = System.getProperty("user.home");
        String caches = Bundle.PLATFORM.startsWith("windows") ? variable("LOCALAPPDATA", home + "/AppData/Local")
            : Bundle.PLATFORM.startsWith("macos") ? home + "/Library/Caches"
            : variable("XDG_CACHE_HOME", home + "/.cache");
        String temporary = System.getProperty("java.io.tmpdir") + "/mstensor-" + System.getProperty("user.name");
        return home.equals("?") ? List.of(temporary) : List.of(caches + "/mstensor", temporary);
    }

    private static String variable(String name, String otherwise) {
        String value = System.getenv().getOrDefault(name, "");
        return value.isEmpty() ? otherwise : value;
    }
}
