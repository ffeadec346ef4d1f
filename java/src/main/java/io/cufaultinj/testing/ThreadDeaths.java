package io.cufaultinj.testing;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** Notes the exceptions that end threads during one run, which Java would only print. */
final class ThreadDeaths implements Thread.UncaughtExceptionHandler {
  private final List<Throwable> thrown = new CopyOnWriteArrayList<>();
  private final Thread.UncaughtExceptionHandler before = Thread.getDefaultUncaughtExceptionHandler();

  static ThreadDeaths watch() {
    ThreadDeaths deaths = new ThreadDeaths();
    Thread.setDefaultUncaughtExceptionHandler(deaths);
    return deaths;
  }

  /** Stops watching, and returns the exceptions. A handler that the body has set stays. */
  List<Throwable> end() {
    if (Thread.getDefaultUncaughtExceptionHandler() == this) {
      Thread.setDefaultUncaughtExceptionHandler(before);
    }
    return thrown;
  }

  @Override
  public void uncaughtException(Thread thread, Throwable error) {
    thrown.add(error);
    if (before != null) {
      before.uncaughtException(thread, error);
    } else {
      System.err.print("Exception in thread \"" + thread.getName() + "\" ");
      error.printStackTrace();
    }
  }
}
