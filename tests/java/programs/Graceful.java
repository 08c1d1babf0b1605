import com.mindspore.MSTensor;

/** Has a hook that waits for the main thread, as servers do. It also names the threads left in main's group. */
public final class Graceful {
    public static void main(String[] arguments) {
        Thread main = Thread.currentThread();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> awaitEnd(main)));
        int before = main.getThreadGroup().activeCount();
        MSTensor.createTensor("large", new float[4 << 20]).free();
        System.out.println(main.getName() + " gained " + (main.getThreadGroup().activeCount() - before) + " threads");
    }

    private static void awaitEnd(Thread main) {
        try {
            main.join(20_000);
            System.out.println(main.isAlive() ? "main is stuck" : "main has ended");
        } catch (InterruptedException e) {
            System.out.println("hook was interrupted");
        }
    }
}
