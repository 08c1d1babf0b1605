package com.mindspore.internal;

import com.mindspore.MSTensorException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Memory from Python's pool for a {@link Local} tensor, which Python can later take over with no copy. A freed block
 * is kept for a moment, since a call after a large copy finds cold caches and costs a tenth of that copy.
 */
final class Block {
    private static final int MOST_SPARES = 8;
    private static final int LARGEST_SPARE = 32 << 20;
    private static final long SWEEP_NANOS = 250_000_000;
    /** It also guards {@link #sweeper}. */
    private static final List<Block> SPARES = new ArrayList<>();
    private static Thread sweeper;

    final Handle hold;
    final ByteBuffer memory;
    /** Under a memory limit, a spare would take the room that freeing it was meant to make. */
    private final boolean isLimited;

    private Block(int bytes) {
        List<Object> made = Bridge.call(Calls.TENSOR_ALLOCATE, bytes);
        hold = (Handle) made.get(0);
        memory = NativeMemory.at((Long) made.get(1), bytes).slice();
        isLimited = (Boolean) made.get(2);
    }

    static Block take(int bytes) {
        synchronized (SPARES) {
            for (int i = SPARES.size() - 1; i >= 0; i--) {
                if (SPARES.get(i).memory.capacity() == bytes) {
                    return SPARES.remove(i);
                }
            }
        }
        return new Block(bytes);
    }

    void giveBack() {
        synchronized (SPARES) {
            if (!isLimited && SPARES.size() < MOST_SPARES && memory.capacity() <= LARGEST_SPARE && isSwept()) {
                SPARES.add(this);
                return;
            }
        }
        hold.release();
    }

    private static boolean isSwept() {
        if (sweeper == null) {
            try {
                Thread thread = Host.engine().thread("mstensor-spares", Block::sweepUntilIdle);
                thread.start();
                sweeper = thread;
            } catch (OutOfMemoryError e) {
                return false; // No thread can start, so nothing is kept.
            }
        }
        return true;
    }

    private static void sweepUntilIdle() {
        while (true) {
            LockSupport.parkNanos(SWEEP_NANOS);
            List<Handle> holds = new ArrayList<>();
            synchronized (SPARES) {
                if (SPARES.isEmpty()) {
                    sweeper = null;
                    return;
                }
                SPARES.forEach(spare -> holds.add(spare.hold));
                SPARES.clear();
            }
            try {
                Handle.releaseAll(holds);
            } catch (MSTensorException e) {
                return; // Python is exiting.
            }
        }
    }
}
