package io.cufaultinj.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The library's control protocol: a JSON request in, a JSON reply out. */
public final class Native {
  /** Past this many names of pools, events give a new name as empty. */
  private static final int MAX_POOLS = 10_000;
  /** The address of each pool's name in native memory. */
  private static final Map<String, Long> POOLS = new ConcurrentHashMap<>();

  private Native() {}

  // Bytes, because JNI's strings are not true UTF-8.
  private static native byte[] call(byte[] request);

  private static native long keepName(byte[] name);

  private static native boolean shouldFail(long name, long bytes);

  /** Counts a match of {@code @poolAlloc}, and returns whether the pool must fail it. */
  public static boolean shouldFail(String pool, long bytes) {
    Long name = POOLS.get(pool);
    if (name == null) {
      Loader.load();
      name = POOLS.computeIfAbsent(POOLS.size() < MAX_POOLS ? pool : "", text -> keepName(text.getBytes(UTF_8)));
    }
    return shouldFail(name.longValue(), bytes);
  }

  /**
   * Runs one operation, loading the library first if need be.
   *
   * @param op the operation's name
   * @param fields names and values in turn
   * @return the result, in the types of {@link Json}
   * @throws IllegalArgumentException if the library refuses the request
   * @throws IllegalStateException if it cannot carry it out, or cannot be loaded
   */
  public static Object request(String op, Object... fields) {
    Map<String, Object> request = new LinkedHashMap<>();
    request.put("op", op);
    for (int i = 0; i < fields.length; i += 2) {
      request.put((String) fields[i], fields[i + 1]);
    }
    Loader.load();
    Map<String, Object> reply = Json.object(Json.parse(new String(call(Json.write(request).getBytes(UTF_8)), UTF_8)));
    Map<String, Object> error = Json.object(reply.get("error"));
    if (error == null) {
      return reply.get("ok");
    }
    String message = (String) error.get("message");
    throw "invalid".equals(error.get("kind"))
        ? new IllegalArgumentException(message)
        : new IllegalStateException(message);
  }
}
