package com.mindspore;

import static com.mindspore.Fixtures.DEVICE;
import static com.mindspore.Fixtures.assertDead;
import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.floats;
import static com.mindspore.Fixtures.stat;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.internal.Bridge;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
@SuppressWarnings("try")
class LifetimeTest {
    @Test
    void tensorsThatWereFreedOrNeverMadeAreDead() {
        MSTensor tensor = floats(1);
        long pointer = tensor.getMSTensorPtr();
        tensor.free();
        tensor.close();
        assertDead(tensor);
        assertDead(new MSTensor(pointer));
        assertDead(new MSTensor());
        assertDead(new MSTensor(Long.MAX_VALUE));
        assertDead(new MSTensor(-1));
    }

    @Test
    void aSecondWrapperSeesEveryChange() {
        MSTensor first = floats(1, 2);
        MSTensor second = new MSTensor(first.getMSTensorPtr());
        assertArrayEquals(new int[] {2}, second.getShape());
        first.setShape(new int[] {3, 1});
        assertArrayEquals(new int[] {3, 1}, second.getShape());
        assertEquals(12, second.size());
        second.setData(new float[] {7, 8, 9});
        assertArrayEquals(new float[] {7, 8, 9}, first.getFloatData());
        second.free();
        assertDead(first);
    }

    @Test
    void viewsShareMemoryAndDieWithTheirOwner() {
        MSTensor owner = floats(1, 2, 3, 4);
        MSTensor square = owner.reshape(2, -1);
        owner.flatten().free();
        square.setData(new float[] {5, 6, 7, 8});
        assertArrayEquals(new int[] {2, 2}, square.getShape());
        assertArrayEquals(new float[] {5, 6, 7, 8}, owner.getFloatData());
        assertRefused(() -> owner.reshape(3), "4", "3");
        owner.free();
        assertDead(square);
    }

    @Test
    void metadataGettersDoNotCallPython() {
        MSTensor tensor = floats(1, 2);
        floats(3).free();
        Bridge.call("bridge_probes:calls_so_far");
        long before = Bridge.call("bridge_probes:calls_so_far");
        for (int i = 0; i < 1000; i++) {
            assertEquals(8, tensor.size());
            assertEquals(2, tensor.getShape()[0]);
            assertEquals(2, tensor.elementsNum());
            assertEquals(43, tensor.getDataType());
            assertEquals("x", tensor.tensorName());
            assertEquals(Format.NONE, tensor.getFormat());
            assertNotEquals(0, tensor.getMSTensorPtr());
            assertTrue(tensor.device().startsWith(DEVICE));
        }
        // The cleaner may be releasing what other tests forgot.
        assertTrue(Bridge.<Long>call("bridge_probes:calls_so_far") - before < 500);
    }

    @Test
    void aScopeFreesAllButWhatIsKept() {
        MSTensor earlier = floats(0);
        MSTensor temporary;
        MSTensor keptOnce;
        MSTensor keptTwice;
        try (TensorScope outer = TensorScope.open()) {
            try (TensorScope inner = TensorScope.open()) {
                temporary = new MSTensor(earlier.getMSTensorPtr());
                keptOnce = inner.keep(floats(2));
                keptTwice = inner.keep(floats(3, 4).reshape(2, 1));
            }
            assertDead(temporary);
            assertArrayEquals(new float[] {2}, keptOnce.getFloatData());
            outer.keep(keptTwice);
        }
        assertDead(keptOnce);
        assertArrayEquals(new float[] {3, 4}, keptTwice.getFloatData());
        assertArrayEquals(new float[] {0}, earlier.getFloatData());
    }

    @Test
    void aScopeGivesMemoryBackAtOnce() {
        long during;
        try (TensorScope scope = TensorScope.open()) {
            floats(new float[1 << 20]).flatten();
            during = stat("live_bytes");
        }
        assertTrue(stat("live_bytes") <= during - (4 << 20));
    }

    @Test
    void aScopeTakesOnlyItsThreadsTensors() {
        MSTensor foreign;
        try (TensorScope scope = TensorScope.open()) {
            foreign = CompletableFuture.supplyAsync(() -> floats(1), task -> new Thread(task).start()).join();
        }
        assertArrayEquals(new float[] {1}, foreign.getFloatData());
    }

    @Test
    void scopesThatOverlapFreeOnlyTheirOwnTensors() {
        TensorScope first = TensorScope.open();
        MSTensor ofFirst = floats(1);
        TensorScope second = TensorScope.open();
        MSTensor ofSecond = floats(2);
        MSTensor keptBySecond = second.keep(floats(3));
        MSTensor keptByFirst = first.keep(floats(4));
        first.close();
        assertDead(ofFirst);
        MSTensor later = ofSecond.add(keptBySecond);
        assertArrayEquals(new float[] {5}, later.getFloatData());
        second.close();
        assertDead(ofSecond);
        assertDead(later);
        assertArrayEquals(new float[] {7}, keptBySecond.add(keptByFirst).getFloatData());
    }

    @Test
    void aScopeThatEndsElsewhereLeavesWhatMayBeAnothers() {
        MSTensor ambiguous;
        try (TensorScope staying = TensorScope.open()) {
            TensorScope moving = TensorScope.open();
            ambiguous = floats(1);
            CompletableFuture.runAsync(moving::close, task -> new Thread(task).start()).join();
            assertArrayEquals(new float[] {1}, ambiguous.getFloatData());
        }
        assertDead(ambiguous);
        TensorScope alone = TensorScope.open();
        MSTensor own = floats(2);
        CompletableFuture.runAsync(alone::close, task -> new Thread(task).start()).join();
        assertDead(own);
    }

    @Test
    void aScopeFollowsItsTaskFromThreadToThread() {
        TensorScope task = TensorScope.open();
        MSTensor before = floats(1);
        task.detach();
        MSTensor strangers = floats(2);
        MSTensor after = CompletableFuture.supplyAsync(() -> {
            try (task) {
                task.attach();
                return before.neg();
            }
        }, each -> new Thread(each).start()).join();
        assertDead(before);
        assertDead(after);
        assertArrayEquals(new float[] {2}, strangers.getFloatData());
        assertRefused(task::attach, "closed");
    }

    @Test
    void forgottenTensorsAreCollectedWithoutBeingAskedTo() {
        float[] values = new float[4 << 20];
        long before = stat("live_bytes");
        long most = 0;
        for (int i = 0; i < 64; i++) {
            floats(values);
            most = Math.max(most, stat("live_bytes") - before);
        }
        assertTrue(most < 768 << 20, "a gibibyte of forgotten tensors held " + most + " bytes");
    }

    @Test
    void aCollectedOwnerLeavesItsViewWorking() throws InterruptedException {
        MSTensor owner = floats(1, 2);
        long pointer = owner.getMSTensorPtr();
        MSTensor view = owner.flatten();
        owner = null;
        while (Bridge.call("tensor.describe", pointer) != null) {
            System.gc();
            Thread.sleep(10);
        }
        assertArrayEquals(new float[] {1, 2}, view.getFloatData());
    }
}
