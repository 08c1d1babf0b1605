package com.mindspore.internal;

import com.mindspore.CancelledException;
import com.mindspore.MSTensorException;
import com.mindspore.ModelFileException;
import com.mindspore.PythonException;
import com.mindspore.TensorArgumentException;
import com.mindspore.TensorMemoryException;
import com.mindspore.TensorStateException;
import java.util.ArrayList;
import java.util.List;

/** Makes Java's exception from what {@code report} in {@code mstensor/java/_errors.py} says of Python's. */
final class Failures {
    private Failures() {
    }

    static MSTensorException of(List<Object> report) {
        int kind = ((Long) report.get(0)).intValue();
        String message = (String) report.get(1);
        PythonException python = new PythonException(kind == Protocol.PYTHON_ERROR ? message : (String) report.get(2),
            (String) report.get(3), (String) report.get(4));
        prepend((List<?>) report.get(5), python);
        switch (kind) {
            case Protocol.PYTHON_ERROR:
                return python;
            case Protocol.ARGUMENT_ERROR:
                return new TensorArgumentException(message, python);
            case Protocol.STATE_ERROR:
                return new TensorStateException(message, python);
            case Protocol.MEMORY_ERROR:
                return new TensorMemoryException(message, python);
            case Protocol.FILE_ERROR:
                return new ModelFileException(message, python);
            case Protocol.INTERRUPTED:
            case Protocol.TIMED_OUT:
                return new CancelledException(message, kind == Protocol.TIMED_OUT, python);
            default:
                return new MSTensorException(message, python);
        }
    }

    private static void prepend(List<?> pythonFrames, Throwable exception) {
        List<StackTraceElement> frames = new ArrayList<>();
        for (Object each : pythonFrames) {
            List<?> frame = (List<?>) each;
            frames.add(new StackTraceElement((String) frame.get(0), (String) frame.get(1), (String) frame.get(2),
                ((Long) frame.get(3)).intValue()));
        }
        frames.addAll(List.of(exception.getStackTrace()));
        exception.setStackTrace(frames.toArray(new StackTraceElement[0]));
    }
}
