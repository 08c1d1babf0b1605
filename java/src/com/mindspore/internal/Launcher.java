package com.mindspore.internal;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.concurrent.atomic.AtomicInteger;

/** Runs a main class for {@code mstensor java}, and ends the process as the {@code java} command would. */
public final class Launcher {
    private Launcher() {
    }

    /** Never returns, so Python is never finalised under threads and shutdown hooks that still use it. */
    public static void run(String mainClass, String[] arguments) {
        // A thread of its own can end, which the program's hooks and other threads may be waiting for.
        AtomicInteger status = new AtomicInteger(1);
        Thread main = new Thread(() -> status.set(runMain(mainClass, arguments)), "main");
        Thread.currentThread().setName("mstensor-python");
        main.start();
        while (joinUserThreads()) {
            Thread.interrupted();
        }
        System.exit(status.get());
    }

    private static int runMain(String mainClass, String[] arguments) {
        Thread self = Thread.currentThread();
        try {
            Method main = Class.forName(mainClass, false, ClassLoader.getSystemClassLoader())
                .getMethod("main", String[].class);
            if (!Modifier.isStatic(main.getModifiers())) {
                throw new NoSuchMethodException(main + " is not static");
            }
            main.setAccessible(true);
            main.invoke(null, (Object) arguments);
            return 0;
        } catch (InvocationTargetException | ExceptionInInitializerError e) {
            self.getUncaughtExceptionHandler().uncaughtException(self, e.getCause());
        } catch (ReflectiveOperationException | LinkageError e) {
            System.err.println("mstensor java: expected a class with a public static main(String[]), got " + e);
        }
        return 1;
    }

    /** Returns whether there were any, since they may have started more. */
    private static boolean joinUserThreads() {
        boolean found = false;
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            if (thread != Thread.currentThread() && !thread.isDaemon()) {
                found = true;
                try {
                    thread.join();
                } catch (InterruptedException e) {
                    break;
                }
            }
        }
        return found;
    }
}
