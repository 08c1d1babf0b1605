package com.mindspore.internal;

import java.io.BufferedInputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;

/**
 * Brings a folder to hold every file of some archives. Each file appears whole, by a rename, and the folder is used
 * only when all are there. So one rule covers a first use, a killed one and a cache that was partly deleted, and a
 * repair leaves alone the files that a running JVM has open.
 */
final class Unpacker {
    private static final int BUFFER_BYTES = 1 << 16;

    private final Source source;
    private final Path folder;

    /** Zip archives, and an index of what is in them. */
    interface Source {
        /** Returns the size of every file, by its name in its archive. */
        Map<String, Long> sizes() throws IOException;

        List<String> archives();

        InputStream open(String archive) throws IOException;
    }

    Unpacker(Source source, Path folder) {
        this.source = source;
        this.folder = folder;
    }

    /** Returns the folder. A whole one is only read, so it may lie in an image that cannot be written. */
    Path complete() throws IOException {
        Map<String, Long> sizes = source.sizes();
        if (missing(sizes).isEmpty()) {
            return folder;
        }
        // An interrupt would close the channel. It is the application's, and gets put back.
        boolean interrupted = Thread.interrupted();
        try (FileChannel lock = FileChannel.open(folder.resolve(".lock"), StandardOpenOption.CREATE,
                StandardOpenOption.WRITE)) {
            lock.lock(); // The system ends it with the process, however that ends.
            unpack(missing(sizes));
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
        return folder;
    }

    private Set<String> missing(Map<String, Long> sizes) {
        File home = folder.toFile();
        Set<String> missing = new HashSet<>();
        for (Map.Entry<String, Long> wanted : sizes.entrySet()) {
            File file = new File(home, wanted.getKey());
            if (file.length() != wanted.getValue() || wanted.getValue() == 0 && !file.isFile()) {
                missing.add(wanted.getKey());
            }
        }
        return missing;
    }

    private void unpack(Set<String> missing) throws IOException {
        Path draft = folder.resolve(".draft");
        List<Path> written = new ArrayList<>(List.of(draft));
        try {
            for (String archive : source.archives()) {
                try (ZipInputStream zip = new ZipInputStream(
                        new BufferedInputStream(source.open(archive), BUFFER_BYTES))) {
                    for (ZipEntry entry; !missing.isEmpty() && (entry = zip.getNextEntry()) != null;) {
                        if (missing.remove(entry.getName())) {
                            written.add(write(zip, draft, folder.resolve(entry.getName())));
                        }
                    }
                }
            }
            if (!missing.isEmpty()) {
                throw new IOException("expected " + missing.iterator().next() + " in the jar, which is damaged");
            }
        } catch (IOException e) {
            // The disk may be full, and others need the room.
            written.forEach(path -> path.toFile().delete());
            throw e;
        }
    }

    private static Path write(InputStream content, Path draft, Path target) throws IOException {
        try (OutputStream file = new FileOutputStream(draft.toFile())) {
            content.transferTo(file);
        }
        PrivateFolder.createDirectories(target.getParent());
        return Files.move(draft, target, StandardCopyOption.ATOMIC_MOVE);
    }
}
