package io.cufaultinj;

import io.cufaultinj.internal.Json;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** One injection. */
public final class FaultEvent extends JsonValue {
  private static final long serialVersionUID = 1L;

  FaultEvent(Object parsed) {
    super(parsed);
  }

  /** Reads one line of an {@code eventsPath} file. */
  public static FaultEvent fromJson(String line) {
    return new FaultEvent(Json.parse(line));
  }

  /** Returns when the rule fired. */
  public Instant time() {
    return OffsetDateTime.parse((String) field("time")).toInstant();
  }

  /** Returns the id of the process that was hit. */
  public long pid() {
    return (Long) field("pid");
  }

  /** Returns the name of the thread that made the call. */
  public String thread() {
    return (String) field("thread");
  }

  /** Returns the rule's name. */
  public String rule() {
    return (String) field("rule");
  }

  /** Returns which of the rule's matches this was, from 1. */
  public long n() {
    return (Long) field("n");
  }

  /** Returns the function that was hit. */
  public String call() {
    return (String) field("call");
  }

  /** Returns the kind of fault, as a config spells it. */
  public String fault() {
    return (String) field("fault");
  }

  /** Returns the error code, if the fault has one. */
  public Optional<Integer> code() {
    return optionalInt("code");
  }

  /** Returns the seed in force, which {@link FaultInjector#setSeed} takes. */
  public long seed() {
    return (Long) field("seed");
  }

  /** Returns the kernel's demangled name, for a launch. */
  public Optional<String> kernel() {
    return optional(String.class, "kernel");
  }

  /** Returns the call's size, if it has one. */
  public Optional<Long> bytes() {
    return optional(Long.class, "bytes");
  }

  /** Returns the device's ordinal, if it is known. */
  public Optional<Integer> device() {
    return optionalInt("device");
  }

  /** Returns the file, for a cuFile call. */
  public Optional<String> path() {
    return optional(String.class, "path");
  }

  /** Returns the name that was given to {@link FaultInjector#shouldFail}. */
  public Optional<String> pool() {
    return optional(String.class, "pool");
  }

  /** Returns the label given to {@link FaultInjector#setLabel}. */
  public Optional<String> label() {
    return optional(String.class, "label");
  }

  /** Returns the Spark executor's id. */
  public Optional<String> executor() {
    return optional(String.class, "executor");
  }

  /** Returns the Spark task's stage. */
  public Optional<Integer> stage() {
    return optionalInt("task", "stage");
  }

  /** Returns the Spark task's partition. */
  public Optional<Integer> partition() {
    return optionalInt("task", "partition");
  }

  /** Returns the attempt of the Spark task's stage, from 0. */
  public Optional<Integer> stageAttempt() {
    return optionalInt("task", "stageAttempt");
  }

  /** Returns the Spark task's attempt, from 0. */
  public Optional<Integer> attempt() {
    return optionalInt("task", "attempt");
  }

  /** Returns the Spark task's id, which is unique in its context. */
  public Optional<Long> taskId() {
    return optional(Long.class, "task", "id");
  }

  /** Returns the program's nearest Java frames, innermost first; none if no Java thread made the call. */
  public List<StackTraceElement> stack() {
    List<StackTraceElement> stack = new ArrayList<>();
    optional(Object.class, "stack").ifPresent(all -> Json.array(all).forEach(frame -> stack.add(element(frame))));
    return stack;
  }

  private static StackTraceElement element(Object parsed) {
    Map<String, Object> frame = Json.object(parsed);
    String function = (String) frame.get("function");
    return new StackTraceElement((String) frame.get("module"), function.substring(function.lastIndexOf('.') + 1),
        (String) frame.get("file"), ((Long) frame.getOrDefault("line", -1L)).intValue());
  }

  /** Returns which element of the destination became a NaN, if one did. */
  public Optional<Long> element() {
    return optional(Long.class, "element");
  }

  /** Returns the offsets of the bits that {@code corrupt} flipped in the destination; none for other faults. */
  public List<Long> flipped() {
    List<Long> offsets = new ArrayList<>();
    optional(Object.class, "flipped").ifPresent(bits -> Json.array(bits).forEach(bit -> offsets.add((Long) bit)));
    return offsets;
  }
}
