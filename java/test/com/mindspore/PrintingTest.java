package com.mindspore;

import static com.mindspore.Fixtures.assertRefused;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Map.entry;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@SuppressWarnings("try")
class PrintingTest extends OnDevice {
    private static final String HEAD = "Tensor(shape=[1, 4], dtype=Int32, value=\n";
    private static final String FIRST = HEAD + "[[1 2 3 4]])\n";
    private static final String SECOND = HEAD + "[[5 6 7 8]])\n";
    private static final String SUM = HEAD + "[[ 6  8 10 12]])\n";

    private final PrintStream systemOut = System.out;
    private final ByteArrayOutputStream printed = new ByteArrayOutputStream();
    private MSTensor first;
    private MSTensor second;

    @BeforeEach
    void capture() {
        System.setOut(new PrintStream(printed, true, UTF_8));
        first = Tensors.of(new int[][] {{1, 2, 3, 4}});
        second = Tensors.of(new int[][] {{5, 6, 7, 8}});
    }

    @AfterEach
    void restore() {
        System.setOut(systemOut);
    }

    @Test
    void everyTensorHasAText() {
        assertEquals("Tensor(shape=[2, 2], dtype=Float32, value=\n[[1.00000000e+00 1.00000000e+00]\n"
            + " [1.00000000e+00 1.00000000e+00]])", Tensors.ones(2, 2).toString());
        try (GraphMode graph = Tensors.graphMode()) {
            assertEquals("Tensor(shape=[1, 4], dtype=Int32, value=<unevaluated>)", first.neg().toString());
        }
        MSTensor view = first.flatten();
        first.free();
        Tensors.print(first, view, new MSTensor(), Tensors.none());
        assertEquals("Tensor(<freed>)\n".repeat(3) + "Tensor(<none>)\n", printed.toString(UTF_8));
    }

    @Test
    void theFiveForms() {
        Tensors.print(first);
        Tensors.print("输入:", first);
        Tensors.print(new MSTensor[] {first, second});
        Tensors.print("both:", first, second);
        Tensors.print(List.of(entry("a:", first), entry("b:", second)));
        assertRefused(() -> Tensors.print((String) null, first), "null");
        assertRefused(() -> Tensors.print(first, null), "null");
        assertEquals(FIRST + "输入:\n" + FIRST + FIRST + SECOND + "both:\n" + FIRST + SECOND + "a:\n" + FIRST + "b:\n"
            + SECOND, printed.toString(UTF_8));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void graphModePrintsOneFourTwoThree(boolean inGraphMode) {
        try (GraphMode graph = inGraphMode ? Tensors.graphMode() : null) {
            System.out.print("begin\n");
            MSTensor sum = first.add(second);
            Tensors.print("1", first);
            Tensors.print("2", sum);
            Tensors.print(List.of(entry("3", first), entry("3", sum)));
            Tensors.print("4", first, second);
            sum.evaluate();
            System.out.print("end\n");
        }
        String twoAndThree = "2\n" + SUM + "3\n" + FIRST + "3\n" + SUM;
        String four = "4\n" + FIRST + SECOND;
        assertEquals("begin\n1\n" + FIRST + (inGraphMode ? four + twoAndThree : twoAndThree + four) + "end\n",
            printed.toString(UTF_8));
    }

    @Test
    void aPrintWaitsForItsOwnThreadAndOutlivesItsTensor() {
        try (TensorScope scope = TensorScope.open(); GraphMode graph = Tensors.graphMode()) {
            Tensors.print(first.add(second));
        }
        CompletableFuture.runAsync(() -> first.evaluate().free(), task -> new Thread(task).start()).join();
        assertRefused(new MSTensor()::evaluate, "live tensor");
        assertEquals("", printed.toString(UTF_8));
        first.evaluate();
        first.evaluate();
        assertEquals(SUM, printed.toString(UTF_8));
    }

    @Test
    void logsAppendReplaceAndWait(@TempDir Path folder) throws IOException {
        Path log = folder.resolve("logs").resolve("tensors.txt");
        Tensors.logTensor(first, log);
        Tensors.logTensor(second, log);
        try (GraphMode graph = Tensors.graphMode()) {
            Tensors.logTensor(first.add(second), log, false);
            assertEquals(FIRST + SECOND, Files.readString(log));
            Tensors.evaluate();
        }
        assertEquals(SUM, Files.readString(log));
        assertRefused(() -> Tensors.logTensor(first, folder), folder.getFileName().toString());
    }
}
