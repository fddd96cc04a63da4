# Point NCCL, NVSHMEM and UCX at the active RoCE devices, and at the GID index that most of them share.
if [ "${KSERVE_INFER_ROCE:-}" = true ]; then
  set +f
  devices='' ports='' indexes=''
  for port in /sys/class/infiniband/mlx5_*/ports/1; do
    grep -qs ACTIVE "$port/state" || continue
    matching=$(grep -ls -- "${KSERVE_INFER_IB_GID_INDEX_GREP:-RoCE v2}" "$port"/gid_attrs/types/* | sed 's|.*/||' | sort -n)
    [ -n "$matching" ] || continue
    device=$(basename "${port%/ports/1}")
    devices+=${devices:+,}$device ports+=${ports:+,}$device:1
    for index in $matching; do
      grep -qs '^\(0000:\)\{5\}ffff:' "$port/gids/$index" && indexes+=" $index" && break
    done
  done
  if [ -n "$devices" ]; then
    export NCCL_IB_HCA=${NCCL_IB_HCA:-$devices} NVSHMEM_HCA_LIST=${NVSHMEM_HCA_LIST:-$ports} UCX_NET_DEVICES=${UCX_NET_DEVICES:-$ports}
  fi
  # Each index counts twice and 3 once more, so that it wins a tie.
  read -r _ commonest < <(printf '%s\n' $indexes $indexes ${indexes:+3} | sort -n | uniq -c | sort -srn -k1,1)
  gid=${NCCL_IB_GID_INDEX:-$commonest}
  if [ -n "$gid" ]; then
    export NCCL_IB_GID_INDEX=$gid NVSHMEM_IB_GID_INDEX=${NVSHMEM_IB_GID_INDEX:-$gid} UCX_IB_GID_INDEX=${UCX_IB_GID_INDEX:-$gid}
  fi
fi
