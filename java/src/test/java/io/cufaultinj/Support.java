package io.cufaultinj;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.cufaultinj.testing.ChildResult;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.function.IntSupplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.function.Executable;

/** What several tests share. */
public final class Support {
  public static final int OUT_OF_MEMORY = 2;
  public static final FaultRule OOM = FaultRule.on("@alloc").name("oom");

  private Support() {}

  public static void assertContains(String text, String part) {
    assertTrue(text.contains(part), () -> "no \"" + part + "\" in: " + text);
  }

  public static void assertRefused(Class<? extends Throwable> type, String part, Executable action) {
    assertContains(assertThrows(type, action).getMessage(), part);
  }

  public static ChildResult assertSucceeded(ChildResult child) {
    assertEquals(0, child.exitStatus(), child::toString);
    return child;
  }

  public static FaultEvent lastEvent() {
    List<FaultEvent> events = FaultInjector.events();
    return events.get(events.size() - 1);
  }

  /** Makes a call several times, and gives an X for each failure and a dot for each success. */
  public static String pattern(int calls, IntSupplier call) {
    return IntStream.range(0, calls).mapToObj(i -> call.getAsInt() == 0 ? "." : "X").collect(Collectors.joining());
  }

  public static <T> T onThread(String name, Callable<T> work) throws Exception {
    FutureTask<T> task = new FutureTask<>(work);
    new Thread(task, name).start();
    return task.get();
  }

  /** Writes JSON that is given with single quotes, and returns the file's name. */
  public static String config(Path folder, String json) throws IOException {
    return Files.write(folder.resolve("faults.json"), Collections.singleton(json.replace('\'', '"'))).toString();
  }
}
