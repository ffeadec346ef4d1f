package io.cufaultinj;

import io.cufaultinj.internal.Json;
import io.cufaultinj.internal.Native;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * Which calls to fault, how, and when. Immutable: each method returns a new rule.
 *
 * <pre>
 * FaultRule.on("&#64;alloc").minBytes("1MiB").error("cudaErrorMemoryAllocation").skip(2).times(1)
 * </pre>
 *
 * <p>Each key and fault of the config file has a method of the same name, except {@link #deviceAssert},
 * {@link #shortTransfer(long)} and {@link #excluding(String)}. All filters must hold. The library checks the
 * rule when it is {@link FaultInjector#setRule(FaultRule) set}.
 */
public final class FaultRule extends JsonValue {
  private static final long serialVersionUID = 1L;
  private static final FaultRule EMPTY = new FaultRule(Collections.emptyMap());

  FaultRule(Object parsed) {
    super(parsed);
  }

  /** Starts a rule on a function ({@code cudaMalloc}), a glob ({@code cuMem*}) or a group ({@code @alloc}). */
  public static FaultRule on(String call) {
    return EMPTY.call(call);
  }

  /** As {@link #on(String)}, for several. */
  public static FaultRule on(String... calls) {
    return EMPTY.call(calls);
  }

  /** As {@link #on(String)}, for several. Takes a Python list. */
  public static FaultRule on(Collection<String> calls) {
    return EMPTY.call(calls);
  }

  /** Reads and checks a rule in the config file's syntax. Throws {@code IllegalArgumentException} if it is bad. */
  public static FaultRule fromJson(String json) {
    return new FaultRule(Native.request("checkRule", "rule", json));
  }

  /** Names the rule. Setting a name again replaces that rule; a rule without one is given one. */
  public FaultRule name(String name) {
    return with("name", name);
  }

  /** Returns the rule's name, if it has one. */
  public Optional<String> name() {
    return optional(String.class, "name");
  }

  /** Replaces what the rule was started {@link #on(String) on}. */
  public FaultRule call(String call) {
    return with("call", call);
  }

  /** As {@link #call(String)}, for several. */
  public FaultRule call(String... calls) {
    return call(Arrays.asList(calls));
  }

  /** As {@link #call(String)}, for several. Takes a Python list. */
  public FaultRule call(Collection<String> calls) {
    return with("call", new ArrayList<>(calls));
  }

  /** Leaves out a function, a glob or a group: the key {@code except}. */
  public FaultRule excluding(String call) {
    return with("except", call);
  }

  /** As {@link #excluding(String)}, for several. */
  public FaultRule excluding(String... calls) {
    return excluding(Arrays.asList(calls));
  }

  /** As {@link #excluding(String)}, for several. Takes a Python list. */
  public FaultRule excluding(Collection<String> calls) {
    return with("except", new ArrayList<>(calls));
  }

  /** Allows the rule never to fire, which otherwise is reported and fails a test. */
  public FaultRule mayNotFire() {
    return mayNotFire(true);
  }

  /** Sets or clears {@link #mayNotFire()}. */
  public FaultRule mayNotFire(boolean value) {
    return with("mayNotFire", value);
  }

  // Faults

  /** The call has no effect and returns its most plausible error. This is the default. */
  public FaultRule error() {
    return fault("error");
  }

  /** The call has no effect and returns the error of this name. */
  public FaultRule error(String code) {
    return fault("error").code(code);
  }

  /** The call has no effect and returns this error. */
  public FaultRule error(int code) {
    return fault("error").code(code);
  }

  /** A real GPU exception, 719. The context is dead for the rest of the process. */
  public FaultRule trap() {
    return fault("trap");
  }

  /** A real failed device assertion, 710: the fault {@code assert}. The context is dead. */
  public FaultRule deviceAssert() {
    return fault("assert");
  }

  /** A real illegal memory access, 700. The context is dead. */
  public FaultRule illegalAddress() {
    return fault("illegalAddress");
  }

  /** A real misaligned memory access, 716. The context is dead. */
  public FaultRule misalignedAddress() {
    return fault("misalignedAddress");
  }

  /** Every call that needs the device fails until the rule is removed. The GPU is unharmed. */
  public FaultRule sticky() {
    return fault("sticky");
  }

  /** As {@link #sticky()}, with the error of this name. */
  public FaultRule sticky(String code) {
    return fault("sticky").code(code);
  }

  /** As {@link #sticky()}, with this error. */
  public FaultRule sticky(int code) {
    return fault("sticky").code(code);
  }

  /** The calling thread waits until the rule is removed. */
  public FaultRule delay() {
    return fault("delay");
  }

  /** As {@link #delay()}, for at most this long. */
  public FaultRule delay(long millis) {
    return fault("delay").millis(millis);
  }

  /** The call's stream waits until the rule is removed; the caller goes on. */
  public FaultRule stall() {
    return fault("stall");
  }

  /** As {@link #stall()}, for at most this long. */
  public FaultRule stall(long millis) {
    return fault("stall").millis(millis);
  }

  /** A linear copy, cuFile transfer, product or collective succeeds with one bit flipped in its destination. */
  public FaultRule corrupt() {
    return fault("corrupt");
  }

  /** As {@link #corrupt()}, with this many bits. */
  public FaultRule corrupt(int bits) {
    return fault("corrupt").bits(bits);
  }

  /** As {@link #corrupt()}, but one element of a matrix product or a collective becomes a NaN. */
  public FaultRule nan() {
    return fault("corrupt").value("nan");
  }

  /** A cuFile transfer moves only half its bytes, and says so: the fault {@code short}. */
  public FaultRule shortTransfer() {
    return fault("short");
  }

  /** As {@link #shortTransfer()}, moving this many bytes. */
  public FaultRule shortTransfer(long bytes) {
    return fault("short").bytes(bytes);
  }

  /** As {@link #shortTransfer(long)}, with a size such as {@code "4KiB"}. */
  public FaultRule shortTransfer(String size) {
    return fault("short").bytes(size);
  }

  /** The process gets SIGKILL. */
  public FaultRule kill() {
    return fault("kill");
  }

  /** Sets the fault by its name in the config file. */
  public FaultRule fault(String fault) {
    return with("fault", fault);
  }

  /** Sets the error by its name in the runtime, the driver, a library such as cuBLAS, or errno. */
  public FaultRule code(String code) {
    return with("code", code);
  }

  /** Sets the error by its number. */
  public FaultRule code(int code) {
    return with("code", (long) code);
  }

  /** Sets how long a delay or a stall lasts. */
  public FaultRule millis(long millis) {
    return with("millis", millis);
  }

  /** Sets how many bits a corruption flips. */
  public FaultRule bits(int bits) {
    return with("bits", (long) bits);
  }

  /** Sets what a corruption puts into one element, in place of flipping bits: {@code "nan"}. */
  public FaultRule value(String value) {
    return with("value", value);
  }

  /** Sets how much a short transfer moves. */
  public FaultRule bytes(long bytes) {
    return with("bytes", bytes);
  }

  /** As {@link #bytes(long)}, with a size such as {@code "4KiB"}. */
  public FaultRule bytes(String size) {
    return with("bytes", size);
  }

  // Triggers

  /** Fires on this share of matches, as the seed decides. 0 only counts them. */
  public FaultRule percent(double percent) {
    return with("percent", percent);
  }

  /** As {@link #percent(double)}. Py4J does not widen a Python {@code int}. */
  public FaultRule percent(int percent) {
    return with("percent", (long) percent);
  }

  /** Lets this many matches pass first. */
  public FaultRule skip(long matches) {
    return with("skip", matches);
  }

  /** Then takes every nth match. */
  public FaultRule every(long n) {
    return with("every", n);
  }

  /** Once it fires, that thread's next matches fire too, this many in all. */
  public FaultRule burst(long length) {
    return with("burst", length);
  }

  /** Within a burst, any call of the same group on that thread fires, whatever the filters say. */
  public FaultRule burstAnywhere() {
    return burstAnywhere(true);
  }

  /** Sets or clears {@link #burstAnywhere()}. */
  public FaultRule burstAnywhere(boolean value) {
    return with("burstAnywhere", value);
  }

  /** Injects at most this often; on Spark, in the whole application. */
  public FaultRule times(long times) {
    return with("times", times);
  }

  /** Does not fire until this long after it was set. */
  public FaultRule afterMillis(long millis) {
    return with("afterMillis", millis);
  }

  /** {@code "before"} the real call, which is the default, or {@code "after"} it has run. */
  public FaultRule when(String moment) {
    return with("when", moment);
  }

  /** Fires on exactly these matches, counted from 1: an event's {@code n}. */
  public FaultRule matches(long... ns) {
    return matches(Arrays.stream(ns).boxed().collect(Collectors.toList()));
  }

  /** As {@link #matches(long...)}. Takes a Python list. */
  public FaultRule matches(Collection<? extends Number> ns) {
    return with("matches", new ArrayList<>(ns));
  }

  // Filters

  /** Only launches of kernels whose demangled name matches. */
  public FaultRule kernel(String glob) {
    return with("kernel", glob);
  }

  /** Only calls of at least this size. */
  public FaultRule minBytes(long bytes) {
    return with("minBytes", bytes);
  }

  /** As {@link #minBytes(long)}, with a size such as {@code "64MiB"}. */
  public FaultRule minBytes(String size) {
    return with("minBytes", size);
  }

  /** Only calls of at most this size. */
  public FaultRule maxBytes(long bytes) {
    return with("maxBytes", bytes);
  }

  /** As {@link #maxBytes(long)}, with a size such as {@code "64MiB"}. */
  public FaultRule maxBytes(String size) {
    return with("maxBytes", size);
  }

  /** Only calls on this device. */
  public FaultRule device(int ordinal) {
    return with("device", (long) ordinal);
  }

  /** Only threads whose full name matches. */
  public FaultRule thread(String glob) {
    return with("thread", glob);
  }

  /**
   * Only the thread that calls this method.
   *
   * @throws IllegalStateException on a virtual thread, which moves between system threads
   */
  public FaultRule currentThread() {
    // By name, since Java 8 has no isVirtual.
    if (Thread.currentThread().getClass().getName().equals("java.lang.VirtualThread")) {
      throw new IllegalStateException("a virtual thread moves between system threads, so a rule cannot follow it:"
          + " use a platform thread");
    }
    return threadId((Long) Native.request("threadId"));
  }

  /** Only the thread with this Linux id, which is not {@link Thread#getId()}. */
  public FaultRule threadId(long id) {
    return with("threadId", id);
  }

  /** Only calls inside a graph capture. */
  public FaultRule capturing() {
    return capturing(true);
  }

  /** Only calls inside a graph capture, or only those outside one. */
  public FaultRule capturing(boolean inside) {
    return with("capturing", inside);
  }

  /** Only calls with a matching library, function, Java method or {@code Sort.java:12} in their stack. */
  public FaultRule caller(String glob) {
    return with("caller", glob);
  }

  /** Only calls from the stack with this hash, as a sweep reports it. */
  public FaultRule place(String hash) {
    return with("place", hash);
  }

  /** Only cuFile calls on a matching file. */
  public FaultRule path(String glob) {
    return with("path", glob);
  }

  /** Only in a process whose environment has this value. Adds to earlier calls. */
  public FaultRule env(String name, String value) {
    return env(Collections.singletonMap(name, value));
  }

  /** As {@link #env(String, String)}, for several. Takes a Python dict. */
  public FaultRule env(Map<String, String> variables) {
    Map<String, Object> all = new LinkedHashMap<>();
    optional(Object.class, "env").map(Json::object).ifPresent(all::putAll);
    all.putAll(variables);
    return with("env", all);
  }

  /** Only in the process with this rank, as torchrun, MPI or Slurm gives it. */
  public FaultRule rank(int rank) {
    return with("rank", (long) rank);
  }

  // Spark, with the plugin

  /** Only on the executor with this id. */
  public FaultRule executor(String id) {
    return with("executor", id);
  }

  /** As {@link #executor(String)}. */
  public FaultRule executor(int id) {
    return executor(Integer.toString(id));
  }

  /** Only in tasks of this stage. */
  public FaultRule stage(int id) {
    return with("stage", (long) id);
  }

  /** Only in tasks on this partition. */
  public FaultRule partition(int index) {
    return with("partition", (long) index);
  }

  /** Only in this attempt of a stage, counted from 0. */
  public FaultRule stageAttempt(int number) {
    return with("stageAttempt", (long) number);
  }

  /** Only in this attempt of a task, counted from 0, within {@link #stageAttempt}, which is then 0 by default. */
  public FaultRule attempt(int number) {
    return with("attempt", (long) number);
  }

  /** Gives each executor its own {@link #times}. */
  public FaultRule perExecutor() {
    return perExecutor(true);
  }

  /** Sets or clears {@link #perExecutor()}. */
  public FaultRule perExecutor(boolean value) {
    return with("perExecutor", value);
  }

  /** Is in force while an executor starts, not only from its first task. */
  public FaultRule duringStartup() {
    return duringStartup(true);
  }

  /** Sets or clears {@link #duringStartup()}. */
  public FaultRule duringStartup(boolean value) {
    return with("duringStartup", value);
  }

  private FaultRule with(String key, Object value) {
    // A null would read as an absent filter, and so widen the rule.
    if (value == null) {
      throw new IllegalArgumentException(key + " is null");
    }
    return new FaultRule(copyWith(key, value));
  }
}
