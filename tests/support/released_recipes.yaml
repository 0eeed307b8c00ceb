# Version 0.1.0's manual gave these recipes, so users' configs may still have them.
agents:
  gemini:
    family: google
    command:
      - sh
      - -c
      - |
        mode=default; [ "$ROOTRUN_ROLE" = specialist ] && mode=yolo
        said=$(gemini --model gemini-4-neon --skip-trust --approval-mode $mode) || exit
        printf '%s\n' "$said" | sed -n '/^{/p'
  opencode:
    family: deepseek
    command:
      - sh
      - -c
      - |
        agent=plan; [ "$ROOTRUN_ROLE" = specialist ] && agent=build
        said=$(opencode run --model deepseek/deepseek-v4-pro --agent $agent --title "$ROOTRUN_NODE") || exit
        printf '%s\n' "$said" | sed -n '/^{/p'
