package com.mindspore;

import static com.mindspore.ModelFixtures.assertFails;
import static com.mindspore.ModelFixtures.context;
import static com.mindspore.ModelFixtures.logOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.AscendDeviceInfo;
import com.mindspore.config.CpuBindMode;
import com.mindspore.config.DeviceType;
import com.mindspore.config.MSContext;
import com.mindspore.config.MindsporeLite;
import com.mindspore.config.RunnerConfig;
import com.mindspore.config.Version;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class ConfigTest {
    @Test
    void aContextGivesBackWhatWasSet() {
        assertEquals(0, new MSContext().getMSContextPtr());
        MSContext context = context(DeviceType.DT_GPU);
        assertNotEquals(0, context.getMSContextPtr());
        assertEquals(CpuBindMode.MID_CPU, context.getThreadAffinityMode());
        assertFails(() -> context.addDeviceInfo(9, false), "got 9");
        assertFails(() -> context.addDeviceInfo(new AscendDeviceInfo()), "Ascend");
        assertFails(() -> context.init(-1, CpuBindMode.NO_BIND), "got -1");
        assertArrayEquals(new int[] {DeviceType.DT_GPU}, context.getDeviceTypes());
        context.setThreadNum(4);
        context.setInterOpParallelNum(3);
        context.setThreadAffinity(CpuBindMode.HIGHER_CPU);
        context.setThreadAffinity(new ArrayList<>(List.of(5, 7)));
        context.setEnableParallel(true);
        assertEquals(List.of(4, 3, CpuBindMode.HIGHER_CPU, List.of(5, 7), true), settings(context));
        context.free();
        assertEquals(0, context.getMSContextPtr());
        assertTrue(context.init());
        assertEquals(List.of(2, 0, CpuBindMode.NO_BIND, List.of(), false), settings(context));
    }

    private static List<Object> settings(MSContext context) {
        return List.of(context.getThreadNum(), context.getInterOpParallelNum(), context.getThreadAffinityMode(),
            context.getThreadAffinityCoreList(), context.getEnableParallel());
    }

    @Test
    void aRunnersConfigurationOutlivesItsContext() {
        RunnerConfig config = new RunnerConfig();
        assertFails(() -> config.init(null), "null");
        assertEquals(0, config.getRunnerConfigPtr());
        MSContext context = context(DeviceType.DT_GPU);
        assertTrue(config.init(context));
        context.free();
        assertNotEquals(0, config.getRunnerConfigPtr());
        assertEquals(2, config.getContext().getThreadNum());
        assertArrayEquals(new int[] {DeviceType.DT_GPU}, config.getContext().getDeviceTypes());
        assertTrue(logOf(() -> config.setConfigPath("lite.cfg")).contains("change nothing"));
        assertTrue(logOf(() -> config.setDeviceIds(new ArrayList<>(List.of(1)))).contains("change nothing"));
        assertEquals(List.of("lite.cfg", List.of(1)), List.of(config.getConfigPath(), config.getDeviceIds()));
        config.free();
        assertEquals(0, config.getRunnerConfigPtr());
    }

    @Test
    void version() {
        MindsporeLite.init();
        assertTrue(Version.version().matches("mstensor \\d+\\.\\d+.*"));
    }
}
