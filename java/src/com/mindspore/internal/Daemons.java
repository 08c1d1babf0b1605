package com.mindspore.internal;

/** Keeps our threads apart from the host's, since launchers such as Maven's wait for every thread in their group. */
final class Daemons {
    static final ThreadGroup GROUP = new ThreadGroup(root(), "mstensor");

    private Daemons() {
    }

    /** Makes a thread that holds on to nothing of the calling thread's. */
    static Thread create(String name, Runnable body) {
        Thread thread = new Thread(GROUP, body, name, 0, false);
        thread.setDaemon(true);
        thread.setContextClassLoader(null);
        return thread;
    }

    private static ThreadGroup root() {
        ThreadGroup group = Thread.currentThread().getThreadGroup();
        while (group.getParent() != null) {
            group = group.getParent();
        }
        return group;
    }
}
