import com.mindspore.Device;
import com.mindspore.ElementType;
import com.mindspore.MSTensor;
import com.mindspore.PythonFunction;
import com.mindspore.Tensors;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import javax.management.JMException;
import javax.management.ObjectName;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;

/** Prints what a host's logger, its MBean server and Flight Recorder see. */
public final class Observed {
    private static final Logger LOGGER = Logger.getLogger("com.mindspore.python");

    public static void main(String[] arguments) throws IOException, JMException {
        LOGGER.setUseParentHandlers(false);
        LOGGER.addHandler(new Printer());
        PythonFunction.of("bridge_probes:make_noise").invoke();

        MSTensor x = Tensors.ones(1000);
        MSTensor halves = x.astype(ElementType.FLOAT16);
        MSTensor onGpu = halves.to(Device.GPU);
        for (String attribute : new String[] {"LiveTensors", "LiveBytes", "CpuBytes", "GpuBytes", "HostFallbacks"}) {
            System.out.println(attribute + " " + ManagementFactory.getPlatformMBeanServer()
                .getAttribute(new ObjectName("com.mindspore:type=Engine"), attribute));
        }

        try (Recording recording = new Recording()) {
            recording.start();
            onGpu.toFloatArray();
            recording.stop();
            recording.dump(Path.of(arguments[0]));
        }
        for (RecordedEvent event : RecordingFile.readAllEvents(Path.of(arguments[0]))) {
            if (event.getEventType().getName().startsWith("com.mindspore.")) {
                System.out.println(event.getEventType().getName() + " " + event.getString("subject") + " "
                    + event.getLong("bytes") + " " + event.getThread().getJavaName());
            }
        }
        System.out.println("observers " + PythonFunction.of("mstensor._base.events:observers.__len__").invoke());
    }

    private static final class Printer extends Handler {
        @Override
        public void publish(LogRecord entry) {
            System.out.println(entry.getLevel() + " " + entry.getLoggerName() + " " + entry.getMessage());
        }

        @Override
        public void flush() {
        }

        @Override
        public void close() {
        }
    }
}
