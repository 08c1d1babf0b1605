package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/** Prints and logs tensors. Output about an unevaluated one waits for the thread's next evaluation. */
final class Output {
    /** Python's record of what this thread still has to print, or null if there is nothing. */
    private static final ThreadLocal<Handle> WAITING = new ThreadLocal<>();

    private Output() {
    }

    /** Prints captions and tensors. */
    static void print(List<?> items) {
        List<Object> printable = new ArrayList<>();
        for (Object item : items) {
            printable.add(printable(Arguments.required(item, "a caption or a tensor")));
        }
        withOutput(output -> Bridge.call(Calls.GRAPHS_PRINT_ITEMS, output, printable));
    }

    static void log(MSTensor tensor, Path path, boolean append) {
        withOutput(output -> Bridge.call(Calls.GRAPHS_LOG_TENSOR, output, Arguments.tensor(tensor),
            Arguments.path(path), append));
    }

    static List<MSTensor> evaluate(List<MSTensor> tensors) {
        Function<Handle, List<MSTensor>> call =
            output -> Bridge.callInterruptibly(Calls.GRAPHS_EVALUATE, output, tensors);
        return WAITING.get() == null ? call.apply(null) : withOutput(call);
    }

    /** A dead tensor cannot cross to Python, so its text does. */
    private static Object printable(Object item) {
        return item instanceof MSTensor && ((MSTensor) item).getMSTensorPtr() == 0 ? item.toString() : item;
    }

    private static <T> T withOutput(Function<Handle, T> call) {
        if (WAITING.get() == null) {
            WAITING.set(Bridge.call(Calls.GRAPHS_OPEN_OUTPUT));
        }
        Handle output = WAITING.get();
        try {
            return call.apply(output);
        } finally {
            List<Object> textAndMore = Bridge.call(Calls.GRAPHS_DRAIN, output);
            if (!(Boolean) textAndMore.get(1)) {
                WAITING.remove();
                output.release();
            }
            System.out.print(textAndMore.get(0));
        }
    }
}
