package io.cufaultinj;

import io.cufaultinj.internal.Json;
import io.cufaultinj.internal.Native;
import io.cufaultinj.internal.SparkGuard;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * Sets rules and reads their counts: for this process or, on a Spark driver with the plugin, for
 * the whole application.
 *
 * <pre>
 * try (RuleHandle oom = FaultInjector.setRule(FaultRule.on("&#64;alloc").skip(2).times(1))) {
 *   runQuery();
 *   assertEquals(1, oom.injected());
 * }
 * </pre>
 *
 * <p>The first rule attaches to CUDA, whether or not CUDA has started. Rules from a config file, from C and
 * from other class loaders are in the same list. Every method is safe from any thread, and collections are
 * copies.
 *
 * <p>Bad input is an {@link IllegalArgumentException}. An {@link IllegalStateException} means that the native
 * library cannot be loaded, or that rules cannot be armed here or on a Spark executor; its message says what to do.
 */
public final class FaultInjector {
  private FaultInjector() {}

  /** Puts a rule in force, replacing any of the same name. Closing the handle removes it. */
  public static RuleHandle setRule(FaultRule rule) {
    return setRule(rule.toJson());
  }

  /** As {@link #setRule(FaultRule)}, for one rule in the config file's syntax. */
  public static RuleHandle setRule(String json) {
    SparkGuard.check();
    return new RuleHandle(new RuleCount(Native.request("setRule", "rule", json)));
  }

  /**
   * Lets a memory pool of your own take part in {@code @poolAlloc}. Call it before each allocation. Each call is one
   * match, and needs no GPU.
   *
   * @param pool a name for the pool, which goes into events
   * @param bytes the size of the allocation
   * @return whether the pool must fail this allocation
   */
  public static boolean shouldFail(String pool, long bytes) {
    if (bytes < 0) {
      throw new IllegalArgumentException(bytes + " is no number of bytes");
    }
    return Native.shouldFail(pool, bytes);
  }

  /** Removes a rule. Its counts stay readable. */
  public static void removeRule(String name) {
    Native.request("removeRule", "name", name);
  }

  /** Removes every rule. Their counts stay readable. */
  public static void clearRules() {
    Native.request("clearRules");
  }

  /** Returns the rules in force, in order and in canonical form. */
  public static List<FaultRule> rules() {
    return listOf(Native.request("rules"), FaultRule::new);
  }

  /** Loads a config file. Its rules replace those that came from a file, and no others. */
  public static void loadConfig(String path) {
    SparkGuard.check();
    Native.request("loadConfig", "path", path);
  }

  /** As {@link #loadConfig(String)}. */
  public static void loadConfig(Path path) {
    loadConfig(path.toString());
  }

  /** Returns how many faults all rules have injected, removed ones too. */
  public static long injectionCount() {
    return (Long) Native.request("injected");
  }

  /** Returns how many faults the latest rule of this name has injected. An unknown name is an error. */
  public static long injectionCount(String name) {
    return new RuleCount(Native.request("count", "name", name)).injected();
  }

  /** Returns the counts of the latest rule of each name, removed ones too, by name. */
  public static Map<String, RuleCount> counts() {
    Map<String, RuleCount> counts = new LinkedHashMap<>();
    for (RuleCount count : listOf(Json.object(Native.request("counts")).get("rules"), RuleCount::new)) {
      counts.put(count.name(), count);
    }
    return counts;
  }

  /** Returns the latest 1,000 injections, oldest first. */
  public static List<FaultEvent> events() {
    return listOf(Native.request("events"), FaultEvent::new);
  }

  /** Sets the seed. Whether a rule's nth match fires depends only on the seed, the rule and n. */
  public static void setSeed(long seed) {
    Native.request("setSeed", "seed", seed);
  }

  /** Sets the text, such as a test's name, that goes into events from now on. Null clears it. */
  public static void setLabel(String label) {
    Native.request("setLabel", "label", label);
  }

  /**
   * Makes the device seem to have this much memory, until the result is closed. Allocations from now on count
   * against it, and those past it fail with out-of-memory. They show in {@link #status()}, not as injections.
   */
  public static MemoryLimit setMemoryLimit(long bytes) {
    return limit(bytes);
  }

  /** As {@link #setMemoryLimit(long)}, with a size such as {@code "2GiB"}. Null lifts the limit. */
  public static MemoryLimit setMemoryLimit(String size) {
    return limit(size);
  }

  /** Drops every rule, count, event and limit, and any label but the running test's. */
  public static void reset() {
    Native.request("reset");
  }

  /** Returns the versions, the library and CUPTI in use, and whether the injector is armed or why not. */
  public static InjectorStatus status() {
    return new InjectorStatus(Native.request("status"));
  }

  private static MemoryLimit limit(Object size) {
    SparkGuard.checkMemoryLimit(size);
    return new MemoryLimit((Long) Native.request("setMemoryLimit", "size", size));
  }

  private static <T> List<T> listOf(Object array, Function<Object, T> type) {
    return Json.array(array).stream().map(type).collect(Collectors.toList());
  }
}
