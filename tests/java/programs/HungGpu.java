import com.mindspore.CancelledException;
import com.mindspore.Deadline;
import com.mindspore.Device;
import com.mindspore.MSTensor;
import com.mindspore.PythonFunction;
import com.mindspore.Tensors;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Reads from a device that does not report the end of its work. */
public final class HungGpu {
    @SuppressWarnings("try")
    public static void main(String[] arguments) {
        MSTensor x = Tensors.ones(1).to(Device.GPU);
        x.neg().toFloatArray();
        python("from mstensor._backends.gpu import queue; queue._POLLING = 0");
        python("Queue.real = Queue._work_done; Queue._work_done = lambda _: Mock(_thread_event=Event())");
        List<Consumer<MSTensor>> reads = List.of(MSTensor::toFloatArray, MSTensor::toDoubleArray, MSTensor::doubleValue,
            MSTensor::longValue, MSTensor::booleanValue, y -> y.copyTo(new float[1]), y -> y.to(Device.CPU),
            y -> System.out.println("Lite gives " + y.getFloatData().length));
        for (Consumer<MSTensor> read : reads) {
            MSTensor y = x.neg();
            try (Deadline later = Deadline.after(Duration.ofHours(1));
                Deadline deadline = Deadline.after(Duration.ofMillis(60))) {
                read.accept(y);
            } catch (CancelledException e) {
                System.out.println(e.getMessage().split(",")[0]);
            }
        }
        MSTensor y = x.neg();
        CompletableFuture.delayedExecutor(60, TimeUnit.MILLISECONDS).execute(Thread.currentThread()::interrupt);
        try {
            y.doubleValue();
        } catch (CancelledException e) {
            System.out.println("timeout " + e.isTimeout());
        }
        python("Queue._work_done = Queue.real");
        System.out.println(y.getFloatData()[0] + " " + Thread.interrupted());
    }

    private static void python(String code) {
        PythonFunction.of("builtins:exec").invoke("from threading import Event; from unittest.mock import Mock; "
            + "from mstensor._backends.gpu.queue import Queue; " + code, new HashMap<String, Object>());
    }
}
