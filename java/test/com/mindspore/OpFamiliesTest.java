package com.mindspore;

import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.floats;
import static com.mindspore.Index.all;
import static com.mindspore.Index.at;
import static com.mindspore.Index.from;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.DataType;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Each kind of parameter and of result reaches its place. Python's tests check the ops themselves. */
@SuppressWarnings("try")
class OpFamiliesTest extends OnDevice {
    private static MSTensor matrix() {
        return Tensors.of(new float[][] {{3, 1, 2}, {0, 5, 4}});
    }

    @Test
    void shapes() {
        MSTensor x = matrix();
        assertTensor(x.matrixTranspose(), shape(3, 2), 3, 0, 1, 5, 2, 4);
        assertTensor(x.moveaxis(0, 1), shape(3, 2), 3, 0, 1, 5, 2, 4);
        assertTensor(x.flip(), shape(2, 3), 4, 5, 0, 2, 1, 3);
        assertTensor(x.flip(1), shape(2, 3), 2, 1, 3, 4, 5, 0);
        assertTensor(x.roll(1), shape(2, 3), 4, 3, 1, 2, 0, 5);
        assertTensor(x.roll(shape(1, -1), shape(0, 1)), shape(2, 3), 5, 4, 0, 1, 2, 3);
        assertTensor(x.repeat(Tensors.of(new int[] {0, 2}), 0), shape(2, 3), 0, 5, 4, 0, 5, 4);
        assertTensor(floats(1, 2).tile(2), shape(4), 1, 2, 1, 2);
        assertTensor(floats(1, 2).pad(1, "edge"), shape(4), 1, 1, 2, 2);
        assertTensor(floats(1, 2).pad(new int[][] {{0, 2}}, 0.5), shape(4), 1, 2, 0.5, 0.5);
        assertTensor(x.tril().add(x.triu(2)), shape(2, 3), 3, 0, 2, 0, 5, 0);
        assertTensor(x.unstack(1).get(2), shape(2), 2, 4);
        assertTensor(x.takeAlongAxis(Tensors.of(new int[][] {{2}, {1}})), shape(2, 1), 2, 5);
        assertTensor(floats(1, 2).fullLike(7).add(floats(0).onesLike()), shape(2), 8, 8);
        assertEquals(DataType.kNumberTypeInt8, x.zerosLike(DataType.kNumberTypeInt8).getDataType());
        assertRefused(() -> x.pad(new int[][] {null}), "padWidth", "null");
    }

    @Test
    void reductionsAndSequences() {
        MSTensor x = matrix();
        assertTensor(x.var(shape(1), true, 1), shape(2, 1), 1, 7);
        assertTensor(x.std(0), shape(3), 1.5, 2, 1);
        assertTensor(x.countNonzero(1), shape(2), 3, 2);
        assertTensor(floats(1000, 1000).logsumexp().sub(1000).mul(100).round(), shape(), 69);
        assertEquals(DataType.kNumberTypeInt32, x.sum(shape(0), false, DataType.kNumberTypeInt32).getDataType());
        assertTensor(x.cumulativeSum(1, true), shape(2, 4), 0, 3, 4, 6, 0, 0, 5, 9);
        assertTensor(floats(2, 3, 4).cumulativeProd(), shape(3), 2, 6, 24);
        assertTensor(floats(1, 4).diff(1, 0, floats(0), null), shape(2), 1, 3);
        assertTensor(x.sort(), shape(2, 3), 1, 2, 3, 0, 4, 5);
        assertTensor(x.argsort(0, true), shape(2, 3), 0, 1, 1, 1, 0, 0);
        assertTensor(x.nonzero().get(1), shape(5), 0, 1, 2, 1, 2);
        TopK best = x.topK(2, 1, false);
        assertTensor(best.values(), shape(2, 2), 1, 2, 0, 4);
        assertTensor(best.indices(), shape(2, 2), 1, 2, 0, 2);
        best.close();
        Fixtures.assertDead(best.indices());
        assertRefused(() -> x.topK(4), "from 0 to 3", "4");
    }

    @Test
    void functionsOfNoTensorOrSeveral() {
        assertTensor(Tensors.arange(3), shape(3), 0, 1, 2);
        assertTensor(Tensors.arange(1, 0, -0.5), shape(2), 1, 0.5);
        assertTensor(Tensors.linspace(0, 1, 2, false), shape(2), 0, 0.5);
        assertTensor(Tensors.einsum("ij,j->i", matrix(), floats(1, 0, 1)), shape(2), 5, 4);
        assertTensor(Tensors.meshgrid("ij", floats(1, 2), floats(3)).get(0), shape(2, 1), 1, 2);
        assertTensor(Tensors.broadcastArrays(floats(1, 2), floats(3)).get(1), shape(2), 3, 3);
        assertRefused(() -> Tensors.einsum("i", (MSTensor) null), "a tensor", "null");
    }

    /** On the host whatever the default device is, since decompositions have no kernels. */
    @Test
    void linearAlgebraAndSets() {
        MSTensor a = Tensors.of(new double[][] {{4, 0}, {0, 9}}).to("cpu");
        MSTensor b = Tensors.of(new double[] {8, 9}).to("cpu");
        List<MSTensor> results = List.of(a.solve(b).sum(), a.det(), a.inv().max(), a.cholesky(true).trace(),
            a.svd(false).s().get(0), a.eigh().eigenvalues().get(0), a.qr().r().abs().sum(), a.slogdet().sign(),
            a.matrixPower(2).diagonal().get(1), a.matrixNorm("nuc"), a.matrixRank(0.5), b.vectorNorm(1),
            a.tensordot(b, new int[][] {{0}, {0}}).get(1), b.outer(b).get(0, 1), b.vecdot(b),
            a.uniqueCounts().counts().get(0), a.uniqueAll().inverseIndices().get(1, 1),
            b.searchsorted(b, "right").sum());
        assertTensor(Tensors.of(results.stream().mapToDouble(MSTensor::doubleValue).toArray()), shape(18),
            3, 36, 0.25, 5, 9, 4, 13, 1, 81, 13, 1, 17, 81, 72, 145, 2, 2, 3);
    }

    @Test
    void networks() {
        MSTensor x = matrix().reshape(1, 1, 2, 3);
        MSTensor ones = Tensors.ones(1, 1, 2, 2);
        assertTensor(x.conv2d(ones), shape(1, 1, 1, 2), 9, 12);
        assertTensor(x.conv2d(ones, floats(1), 2, 1), shape(1, 1, 2, 2), 4, 4, 1, 10);
        assertTensor(x.conv2d(ones, null, shape(1, 3), shape(1, 0)), shape(1, 1, 3, 1), 4, 9, 5);
        assertTensor(x.conv2d(ones, null, "same"), shape(1, 1, 2, 3), 9, 12, 6, 5, 9, 4);
        assertTensor(x.maxPool2d(2, 2, 0, 1, true), shape(1, 1, 1, 2), 5, 4);
        assertTensor(x.avgPool2d(2, 1), shape(1, 1, 1, 2), 2.25, 3);
        assertTensor(x.batchNorm(floats(1), floats(3), null, floats(1), 1), shape(1, 1, 2, 3), 2, 1, 1.5, 0.5, 3, 2.5);
        assertTensor(floats(1, 5).layerNorm(shape(2), floats(2, 3), null), shape(2), -2, 3);
        assertTensor(floats(0, 1).gelu().add(floats(0, 1).silu()), shape(2), 0, 0.841345 + 0.731059);
        assertTensor(floats(0, 200).logSoftmax(0), shape(2), -200, 0);
        MSTensor labels = Tensors.of(new int[] {1, 7});
        assertTensor(Tensors.zeros(2, 4).crossEntropy(labels, null, 7, "none"), shape(2), Math.log(4), 0);
        assertTensor(labels.get(0).oneHot(3), shape(3), 0, 1, 0);
        MSTensor queries = Tensors.zeros(2, 1);
        assertTensor(queries.scaledDotProductAttention(queries, matrix(), null, true), shape(2, 3), 3, 1, 2, 1.5, 3, 3);
        assertTensor(Tensors.grad(y -> y.mul(y.stopGradient()).sum(), floats(2, 3)), shape(2), 2, 3);
        try (GraphMode graph = Tensors.graphMode()) {
            assertFalse(x.conv2d(ones).isConcrete());
        }
        assertRefused(() -> x.conv2d(null), "a tensor", "null");
    }

    @Test
    void indexingAndAssignment() {
        MSTensor x = matrix();
        MSTensor view = x.flatten();
        MSTensor row = x.get(0);
        MSTensor earlier = row.copy();
        assertTensor(x.get(Index.of(x.greater(2))), shape(3), 3, 5, 4);
        assertTensor(x.get(all(), Index.of(2, 0)), shape(2, 2), 2, 3, 4, 0);
        x.set(floats(7, 8), at(0), from(1));
        x.set(-0.5, Index.of(x.equal(0)));
        x.set(9, Index.of(1), Index.of(-1));
        assertTensor(view, shape(6), 3, 7, 8, -0.5, 5, 9);
        assertTensor(row, shape(3), 3, 7, 8);
        assertTensor(earlier, shape(3), 3, 1, 2);
        assertRefused(() -> x.set(1, at(2)), "from -2 to 1", "2");
        assertRefused(() -> x.set(floats(1, 2), at(0)), "(2,)", "(3,)");
        assertTensor(x, shape(2, 3), 3, 7, 8, -0.5, 5, 9);

        MSTensor fresh = Tensors.of(new boolean[2]);
        fresh.set(true, at(1));
        assertTensor(fresh, shape(2), 0, 1);
        assertTrue(fresh.getBooleanData()[1]);
    }

    @Test
    void weights(@TempDir Path folder) throws IOException {
        for (String name : List.of("net.safetensors", "net.npz")) {
            Path file = folder.resolve(name);
            Tensors.saveWeights(file, Map.of("w", matrix(), "steps", Tensors.of(7L)));
            assertTensor(Tensors.loadWeights(file).get("w"), shape(2, 3), 3, 1, 2, 0, 5, 4);
            assertEquals("cpu", Tensors.loadWeights(file, "cpu").get("steps").device());
            Files.write(file, new byte[] {1, 2, 3});
            assertRefused(() -> Tensors.loadWeights(file), name, "expected safetensors or npz");
        }
    }
}
