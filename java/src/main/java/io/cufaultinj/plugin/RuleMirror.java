package io.cufaultinj.plugin;

import io.cufaultinj.internal.Json;
import io.cufaultinj.internal.Native;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Keeps the library in an executor's process in step with the driver's: rules in, claims and counts out. */
final class RuleMirror {
  /** The driver answers on one thread, so a few are enough to hide the network. */
  private static final int CLAIM_THREADS = 4;
  private static final long CLAIM_POLL_MILLIS = 60_000;

  private final DriverLink driver;
  private final Object reporting = new Object();
  /** Shared by the claims that are under way. */
  private final ReadWriteLock claiming = new ReentrantReadWriteLock();
  private volatile long version;
  private volatile long fetchedAt;
  private volatile boolean isObserved;

  RuleMirror(DriverLink driver) {
    this.driver = driver;
    // They last as long as the process, since other plugins call CUDA while they shut down.
    for (int i = 0; i < CLAIM_THREADS; i++) {
      daemon(this::carryClaims, "cufaultinj-claims-" + i).start();
    }
  }

  static Thread daemon(Runnable work, String name) {
    Thread thread = new Thread(work, name);
    thread.setDaemon(true);
    return thread;
  }

  /** Whether a sweep was under way on the driver when the rules were fetched. */
  boolean isObserved() {
    return isObserved;
  }

  /** Whether the rules were fetched over a second ago. Those that could not be armed wait for the next task. */
  boolean isStale() {
    return version != 0 && System.nanoTime() - fetchedAt > TimeUnit.SECONDS.toNanos(1);
  }

  /**
   * Brings the driver's rules here. Each task asks, because the driver cannot push, and a job's properties come
   * only from the thread that submitted it.
   *
   * @throws IllegalStateException if they cannot be armed
   */
  void fetchRules() {
    fetchedAt = System.nanoTime();
    try {
      String reply = driver.ask(Message.RULES, Long.toString(version));
      if (!reply.isEmpty()) {
        String[] words = reply.split(" ", 2);
        install(Long.parseLong(words[0]), words[1]);
      }
    } catch (IOException e) {
      driver.unreachable("a task ran without the latest rules", e);
    }
  }

  /** Makes the next task try the rules again, so that each job that runs without them is reported. */
  synchronized void forgetRules() {
    version = 0;
  }

  /** On return the driver has every count made here so far. */
  void reportCounts() {
    // A grant that comes after its call has given up is taken back, and that belongs in this report.
    claiming.writeLock().lock();
    claiming.writeLock().unlock();
    // Held across the round trip: this task's counts may be travelling in another's report.
    synchronized (reporting) {
      try {
        String report = (String) Native.request("drain");
        if (report != null) {
          driver.ask(Message.REPORT, report);
        }
        driver.resend();
      } catch (IOException e) {
        driver.unreachable("some matches may not have been counted", e);
      }
    }
  }

  private synchronized void install(long fetched, String snapshot) {
    // Tasks that start together may get their replies out of order.
    if (fetched > version) {
      isObserved = (Boolean) Native.request("import", "snapshot", snapshot);
      version = fetched;
    }
  }

  /** A CUDA callback waits a bounded time for these threads, and never on the network itself. */
  private void carryClaims() {
    while (true) {
      Map<String, Object> claim = Json.object(Native.request("nextClaim", "waitMillis", CLAIM_POLL_MILLIS));
      if (claim != null) {
        carry(claim.get("ticket"), (String) claim.get("claim"));
      }
    }
  }

  private void carry(Object ticket, String claim) {
    claiming.readLock().lock();
    try {
      Native.request("answer", "ticket", ticket, "answer", driver.ask(Message.CLAIM, claim));
    } catch (IOException e) {
      Native.request("answer", "ticket", ticket, "failure", e.getMessage());
      driver.unreachable("a fault was not injected, yet may have been counted", e);
    } finally {
      claiming.readLock().unlock();
    }
  }
}
