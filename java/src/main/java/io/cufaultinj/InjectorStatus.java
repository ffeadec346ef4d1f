package io.cufaultinj;

import java.util.Optional;

/** What the injector runs on, and whether it is armed. */
public final class InjectorStatus extends JsonValue {
  private static final long serialVersionUID = 1L;

  InjectorStatus(Object parsed) {
    super(parsed);
  }

  /** Returns the native library's version. */
  public String version() {
    return (String) field("version");
  }

  /** Returns the path of the library that holds this process's rules. */
  public String library() {
    return (String) field("library");
  }

  /** Returns the path of the CUPTI in use, once a rule has needed it. */
  public Optional<String> cuptiPath() {
    return optional(String.class, "cupti", "path");
  }

  /** Returns that CUPTI's API version. */
  public Optional<Integer> cuptiVersion() {
    return optionalInt("cupti", "version");
  }

  /** Returns the CUDA version of the driver, such as 13000, once it is known. */
  public Optional<Integer> driverVersion() {
    return optionalInt("driverVersion");
  }

  /** Returns whether CUDA calls in this process are being intercepted. */
  public boolean armed() {
    return (Boolean) field("armed");
  }

  /** Returns why they are not. */
  public Optional<String> reason() {
    return optional(String.class, "reason");
  }

  /** Returns the seed in force. */
  public long seed() {
    return (Long) field("seed");
  }

  /** Returns {@code standalone}, or with the Spark plugin {@code local}, {@code driver} or {@code executor}. */
  public String role() {
    return (String) field("role");
  }

  /** Returns the memory limit in bytes, if there is one. */
  public Optional<Long> memoryLimit() {
    return optional(Long.class, "memoryLimit", "limit");
  }

  /** Returns the live bytes that count against the memory limit. */
  public long memoryUsed() {
    return optional(Long.class, "memoryLimit", "used").orElse(0L);
  }

  /** Returns how many allocations the memory limit has refused. */
  public long memoryRefusals() {
    return optional(Long.class, "memoryLimit", "refused").orElse(0L);
  }
}
