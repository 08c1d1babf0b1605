package com.mindspore.internal;

import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermissions;
import java.nio.file.attribute.UserPrincipal;

/** A folder whose content no other user can have chosen, so that code in it may be run. */
final class PrivateFolder {
    private static final boolean UNIX = FileSystems.getDefault().supportedFileAttributeViews().contains("unix");
    private static final int STICKY = 01000;
    private static final int GROUP_WRITES = 020;
    private static final int ANYONE_WRITES = 02;

    private PrivateFolder() {
    }

    /**
     * Makes the folder if there is none, and returns its real path.
     *
     * @throws IOException if another user owns it, can write in it, or could put another in its place
     */
    static Path open(Path folder) throws IOException {
        Path parent = folder.toAbsolutePath().getParent();
        Path real = createDirectories(parent).toRealPath().resolve(folder.getFileName());
        UserPrincipal user = user();
        if (UNIX) {
            UserPrincipal root = Files.getOwner(real.getRoot());
            for (Path above = real.getParent(); above != null; above = above.getParent()) {
                checkOwner(above, user, root);
                if ((mode(above) & (ANYONE_WRITES | STICKY)) == ANYONE_WRITES) {
                    throw new IOException("expected " + above + " to be closed to other users or sticky (chmod +t), "
                        + "but anyone can replace what is in it");
                }
            }
        }
        checkOwner(createDirectories(real), user, user);
        if (UNIX && (mode(real) & (GROUP_WRITES | ANYONE_WRITES)) != 0) {
            throw new IOException("expected " + real + " to be a folder that only " + user + " can write in, but "
                + "others can. Delete it.");
        }
        return real;
    }

    /** Makes folders that only this user can enter, whatever the umask. */
    static Path createDirectories(Path folder) throws IOException {
        if (Files.isDirectory(folder)) {
            return folder;
        }
        FileAttribute<?> closed = PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------"));
        return UNIX ? Files.createDirectories(folder, closed) : Files.createDirectories(folder);
    }

    private static void checkOwner(Path path, UserPrincipal user, UserPrincipal alsoTrusted) throws IOException {
        UserPrincipal owner = Files.getOwner(path, LinkOption.NOFOLLOW_LINKS);
        if (!owner.equals(user) && !owner.equals(alsoTrusted)) {
            throw new IOException("expected " + path + " to belong to " + user + ", got the owner " + owner);
        }
    }

    private static int mode(Path path) throws IOException {
        return (Integer) Files.getAttribute(path, "unix:mode", LinkOption.NOFOLLOW_LINKS);
    }

    /** Asked of a file, since a container's user may have no name, and an administrator's files are the group's. */
    private static UserPrincipal user() throws IOException {
        Path process = Path.of("/proc/self");
        if (UNIX && Files.exists(process)) {
            return Files.getOwner(process);
        }
        Path own = Files.createTempFile("mstensor", null);
        try {
            return Files.getOwner(own);
        } finally {
            Files.delete(own);
        }
    }
}
