// Kernels with loops, branches, LDS and barriers. A workgroup has several waves.
#define LID __builtin_amdgcn_workitem_id_x()
#define GID (__builtin_amdgcn_workgroup_id_x() * 128 + LID)
#define KERNEL(name, T) kernel __attribute__((reqd_work_group_size(128, 1, 1))) \
  void name(global T *out, global const T *in, global const int *index, int n)

static void sync(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL(saxpy, float) { if (GID < n) out[GID] += 2.5f * in[GID]; }

KERNEL(reduce, float) {
  local float part[128];
  float sum = 0;
  for (int i = GID; i < n; i += 128) sum += in[i];
  part[LID] = sum;
  sync();
  for (int step = 64; step > 0; step >>= 1) {
    if (LID < step) part[LID] += part[LID + step];
    sync();
  }
  if (LID == 0) out[__builtin_amdgcn_workgroup_id_x()] = part[0];
}

KERNEL(scan, int) {
  local int a[2][128];
  int from = 0;
  a[0][LID] = in[GID];
  sync();
  for (int step = 1; step < n; step *= 2, from ^= 1) {
    a[from ^ 1][LID] = a[from][LID] + (LID >= step ? a[from][LID - step] : 0);
    sync();
  }
  out[GID] = a[from][LID];
}

KERNEL(bitonic, uint) {
  local uint keys[128];
  keys[LID] = in[GID];
  sync();
  for (uint k = 2; k <= n; k *= 2)
    for (uint j = k / 2; j > 0; j /= 2) {
      uint other = LID ^ j;
      if (other > LID) {
        uint x = keys[LID], y = keys[other & 127];
        if ((x > y) == ((LID & k) == 0)) keys[LID] = y, keys[other & 127] = x;
      }
      sync();
    }
  out[GID] = keys[LID];
}

KERNEL(stencil, float) {
  local float row[136];
  row[LID + 4] = in[GID + 4];
  if (LID < 4) row[LID] = in[GID], row[LID + 132] = in[GID + 132];
  sync();
  float sum = 0;
  for (int i = 0; i < 9; i++) sum += row[LID + i] * (i + 1);
  out[GID] = sum;
}

KERNEL(transpose, float) {
  local float tile[8][17];
  for (int t = 0; t < n; t++) {
    tile[LID / 16][LID % 16] = in[t * 128 + LID];
    sync();
    out[t * 128 + LID] = tile[LID % 8][LID / 8];
    sync();
  }
}

KERNEL(block_gemm, float) {
  local float a[16][16], b[16][16];
  float c[2][2] = {{0}};
  int x = LID % 8 * 2, y = LID / 8 % 8 * 2;
  for (int t = 0; t < n; t += 16) {
    for (int i = 0; i < 2; i++) a[0][LID + 128 * i] = in[t * 16 + LID + 128 * i], b[0][LID + 128 * i] = in[t * 16 + LID + 128 * i + 1024];
    sync();
    _Pragma("unroll") for (int k = 0; k < 16; k++)
      for (int i = 0; i < 4; i++) c[i / 2][i % 2] += a[y + i / 2][k] * b[k][x + i % 2];
    sync();
  }
  for (int i = 0; i < 4; i++) out[(y + i / 2) * 16 + x + i % 2] = c[i / 2][i % 2];
}

KERNEL(collatz, uint) {
  uint x = in[GID] % 50, steps = 0;
  while (x > 1 && steps < n) x = x & 1 ? 3 * x + 1 : x / 2, steps++;
  out[GID] = steps;
}

KERNEL(search, int) {
  int low = 0, high = n, key = index[GID], at = -1;
  while (low < high) {
    int middle = (low + high) / 2;
    if (in[middle] == key) { at = middle; break; }
    if (in[middle] < key) low = middle + 1; else high = middle;
  }
  out[GID] = at;
}

KERNEL(early_exits, int) {
  int sum = 0;
  for (int i = 0; i < n; i++) {
    int v = in[GID + i];
    if (v == 3) continue;
    if (v == 5) return;
    for (int j = 0; j < (v & 3); j++) {
      if (index[j + LID] == v) goto done;
      sum += j * v;
    }
    if (sum > 1000) break;
  }
  sum = -sum;
done:
  out[GID] = sum;
}

KERNEL(cases, int) {
  int v = in[GID];
  switch (index[GID] & 7) {
    case 0: v += in[LID + 128]; break;
    case 1: v *= in[LID + 256];
    case 2: out[GID + 128] = v; v ^= n; break;
    case 5: for (int i = 0; i < n; i++) v = v * 3 + in[i]; break;
    default: v = -v;
  }
  out[GID] = v;
}

KERNEL(uniform_flags, int) {
  bool seen = false, odd = false;
  int v = in[GID];
  for (int i = 0; i < n; i++) {
    if (index[i] & 1) { seen |= v > i; out[128 + i] = i; } else if (index[i] > 9) odd ^= v & 1, v += in[GID + i];
  }
  if (seen != odd) out[GID] = v;
}

KERNEL(mandelbrot, float) {
  float cx = LID * 0.04f - 2, cy = in[0] * 0.01f, x = 0, y = 0;
  int i = 0;
  for (; i < n && x * x + y * y < 4; i++) { float t = x * x - y * y + cx; y = 2 * x * y + cy; x = t; }
  out[GID] = i;
}

KERNEL(nbody, float4) {
  local float4 others[128];
  float4 me = in[GID], force = 0;
  for (int t = 0; t < n; t += 16) {
    others[LID] = in[t + LID];
    sync();
    _Pragma("unroll 4") for (int j = 0; j < 8; j++) {
      float4 d = others[j] - me;
      float r = __builtin_amdgcn_rsqf(d.x * d.x + d.y * d.y + d.z * d.z + 0.1f);
      force += d * (r * r * r * others[j].w);
    }
    sync();
  }
  out[GID] = force;
}

KERNEL(hash64, ulong) {
  ulong h = in[GID] + n;
  for (int i = 0; i < (index[GID] & 7); i++) h = (h ^ h >> 29) * 0xbf58476d1ce4e5b9 + in[i];
  out[GID] = h > 1ul << 40 ? h / (n | 1) : h << (n & 31);
}

KERNEL(polynomial, double) {
  double x = in[GID], p = 0.123;
  for (int i = 0; i < n; i++) p = x < i ? p * x + 1.0 / 3 : p - in[i] * 0.7;
  out[GID] = p;
}

KERNEL(counting, int) {
  local int bins[16];
  if (LID < 16) bins[LID] = 0;
  sync();
  for (int i = LID; i < n * 8; i += 128) __sync_fetch_and_add(&bins[in[i] & 15], index[i]);
  sync();
  if (LID < 16 && bins[LID]) __sync_fetch_and_add(&out[LID], bins[LID]);
  __sync_fetch_and_add(&out[16], in[GID]);
}

KERNEL(bytes, uchar) {
  local ushort wide[128];
  wide[LID] = in[GID] * 3 + in[GID + 1];
  sync();
  for (int i = 0; i < n; i++) if (wide[(LID + i) & 127] > 100) out[GID] += wide[i & 127] >> 2;
}

KERNEL(small_array, int) {
  int a[12];
  for (int i = 0; i < 12; i++) a[i] = in[GID + i];
  for (int i = 0; i < n; i++) a[(uint)index[i] % 12] += a[(uint)index[GID + i] % 12];
  out[GID] = a[n & 7] + a[11];
}

KERNEL(argmax, float) {
  local float best[128];
  local int where[128];
  best[LID] = in[GID], where[LID] = LID;
  sync();
  for (int step = n; step > 0; step /= 2) {
    if (LID < step && LID + step < 128 && best[LID + step] > best[LID]) best[LID] = best[LID + step], where[LID] = where[LID + step];
    sync();
  }
  if (!LID) out[0] = best[0], out[1] = where[0];
}

KERNEL(convolve, float) {
  int x = LID % 8, y = LID / 8;
  float sum = 0;
  for (int j = -1; j <= 1; j++)
    for (int i = -1; i <= 1; i++)
      if (x + i >= 0 && x + i < n && y + j >= 0 && y + j < n) sum += in[(y + j) * n + x + i] * in[1024 + j * 3 + i];
  out[GID] = sum / n;
}
