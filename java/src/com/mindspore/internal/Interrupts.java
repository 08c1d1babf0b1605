package com.mindspore.internal;

import com.mindspore.TensorStateException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.spi.AbstractSelectableChannel;
import java.nio.channels.spi.AbstractSelector;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Tells Python when the thread of one mailbox's call is interrupted. It is a selector only because that is how the JDK
 * lets native code hear of an interrupt: {@link Thread#interrupt} calls {@link #wakeup}. Nothing polls.
 */
final class Interrupts extends AbstractSelector {
    private static final AtomicLong TICKETS = new AtomicLong(Bridge.<Long>call(Calls.HOST_RESERVE_HANDLES));
    private static final long RETRY_NANOSECONDS = 200_000;

    /** Of the call under way, or 0. */
    private volatile long ticket;

    Interrupts() {
        super(null);
    }

    /** Starts to watch the current thread, and returns the ticket by which Python must know its call. */
    long watch() {
        ticket = TICKETS.getAndIncrement();
        begin();
        return ticket;
    }

    /** A thread has one listener, which any channel or inner call in a callback replaces. */
    void resume() {
        if (ticket != 0) {
            begin();
        }
    }

    void stopWatching() {
        end();
        ticket = 0;
    }

    /** The interrupter may hold the other thread's lock here, so it must not wait for Python's. */
    @Override
    public Selector wakeup() {
        long call = ticket;
        if (call != 0) {
            Host.engine().thread("mstensor-interrupt", () -> deliver(call)).start();
        }
        return this;
    }

    private void deliver(long call) {
        try {
            // The call may still be on its way to Python.
            while (ticket == call && !Bridge.<Boolean>call(Calls.HOST_INTERRUPT, call)) {
                LockSupport.parkNanos(RETRY_NANOSECONDS);
            }
        } catch (TensorStateException exiting) {
            return; // Python is exiting, and takes no more calls.
        }
    }

    @Override
    protected void implCloseSelector() {
    }

    @Override
    protected SelectionKey register(AbstractSelectableChannel channel, int operations, Object attachment) {
        throw new UnsupportedOperationException();
    }

    @Override
    public Set<SelectionKey> keys() {
        return Set.of();
    }

    @Override
    public Set<SelectionKey> selectedKeys() {
        return Set.of();
    }

    @Override
    public int selectNow() {
        return 0;
    }

    @Override
    public int select(long timeout) {
        return 0;
    }

    @Override
    public int select() {
        return 0;
    }
}
