/* Puts a library of a known name on the native stack. */
#ifdef __cplusplus
extern "C"
#endif
long call_through(long (*function)(char *), char *argument) {
  volatile long result = function(argument); /* not a tail call, so that this frame stays */
  return result;
}
