package com.mindspore.internal.core;

import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.ObjLongConsumer;
import jdk.jfr.AnnotationElement;
import jdk.jfr.Category;
import jdk.jfr.DataAmount;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.EventFactory;
import jdk.jfr.FlightRecorder;
import jdk.jfr.FlightRecorderListener;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.Recording;
import jdk.jfr.RecordingState;
import jdk.jfr.ValueDescriptor;

/** Turns the engine's spans into Flight Recorder events. Python reports them only while a recording runs. */
public final class FlightEvents implements FlightRecorderListener {
    private final Core core;
    private volatile Map<String, EventFactory> kinds;

    private FlightEvents(Core core) {
        this.core = core;
    }

    static void listen(Core core) {
        FlightRecorder.addListener(new FlightEvents(core));
    }

    @Override
    public synchronized void recorderInitialized(FlightRecorder recorder) {
        kinds = Map.of(
            "load", define("Load", "A model was opened"),
            "trace", define("Trace", "A model or a compiled function was traced and planned for new shapes"),
            "run", define("Run", "A model or a compiled function was run"),
            "transfer", define("Transfer", "A value was copied between the host and a GPU"));
        follow(recorder);
    }

    @Override
    public synchronized void recordingStateChanged(Recording recording) {
        if (kinds != null) {
            follow(FlightRecorder.getFlightRecorder());
        }
    }

    private void follow(FlightRecorder recorder) {
        boolean isRecording = recorder.getRecordings().stream().anyMatch(r -> r.getState() == RecordingState.RUNNING);
        BiFunction<String, String, ObjLongConsumer<String>> begin = this::begin;
        core.askIfRunning("record_with", isRecording ? begin : null);
    }

    /** The result ends the event. It takes the name of the error or null, and the bytes. */
    private ObjLongConsumer<String> begin(String kind, String subject) {
        Event event = kinds.get(kind).newEvent();
        event.begin();
        return (failure, bytes) -> {
            event.set(0, subject);
            event.set(1, bytes);
            event.set(2, failure);
            event.commit();
        };
    }

    private static EventFactory define(String name, String description) {
        return EventFactory.create(
            List.of(new AnnotationElement(Name.class, "com.mindspore." + name), label(name),
                new AnnotationElement(Description.class, description),
                new AnnotationElement(Category.class, new String[] {"mstensor"})),
            List.of(new ValueDescriptor(String.class, "subject", List.of(label("Subject"))),
                new ValueDescriptor(long.class, "bytes",
                    List.of(label("Bytes"), new AnnotationElement(DataAmount.class, DataAmount.BYTES))),
                new ValueDescriptor(String.class, "failure", List.of(label("Failure")))));
    }

    private static AnnotationElement label(String text) {
        return new AnnotationElement(Label.class, text);
    }
}
